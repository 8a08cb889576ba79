// Package programs has the black-box tests that run other programs, from git and flock to the
// coding agents. Those that need more than a developer has installed are behind the rig tag.
package programs

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m) }
