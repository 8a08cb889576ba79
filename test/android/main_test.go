//go:build rig

// Package android tests the android/arm64 binary under qemu-user. test/rigs/android.sh runs it.
package android

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m) }
