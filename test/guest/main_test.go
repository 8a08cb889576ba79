//go:build rig

// Package guest has the tests that step the clock. They run only in the guest of test/rigs/kernel.sh.
package guest

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m) }
