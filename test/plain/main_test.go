// Package plain checks the leasereap binary from outside, with real processes and real files.
// Its tests need nothing but Go. Files with no OS in their name also build for macOS and Windows.
package plain

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m) }
