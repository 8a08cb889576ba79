// Package root has the black-box tests that need root: for namespaces, mounts, chosen pids and other users.
package root

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m) }
