//go:build rig

// Package release tests the archives and packages that `make dist` has built.
package release

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m) }
