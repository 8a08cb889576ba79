// Package samples has a sample record of each preset. See its README.
package samples

import "embed"

// Files are named PRESET.toml.
//
//go:embed *.toml
var Files embed.FS
