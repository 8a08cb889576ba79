package main

import (
	"path/filepath"
	"slices"
	"strings"
)

// runnerWords may come before the name of the npm package in a command that starts it.
const runnerWords = "linker64 node nodejs bun bunx npm npm-cli npx npx-cli pnpm pnpx yarn dlx exec run x"

// isNpmLauncher reports whether args run the script of our npm package, or are a
// command such as `npx leasereap`. Both exit when we do. Only the command line tells
// them from an agent that is written for Node.
func isNpmLauncher(args []string) bool {
	if len(args) > 0 && strings.HasPrefix(args[0], "npm ") { // npm replaces its arguments with one title
		args = strings.Fields(args[0])
	}
	for _, arg := range args {
		name := strings.ToLower(filepath.Base(arg))
		if end := strings.IndexAny(name, ".@"); end >= 0 { // an extension or a version
			name = name[:end]
		}
		if !strings.HasPrefix(arg, "-") && !slices.Contains(strings.Fields(runnerWords), name) {
			return name == "leasereap"
		}
	}
	return false
}
