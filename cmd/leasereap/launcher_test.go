package main

import (
	"strings"
	"testing"
)

func TestIsNpmLauncher(t *testing.T) {
	for line, want := range map[string]bool{
		"node|/usr/local/bin/leasereap|acquire|x":                           true,
		"C:/Program Files/node.exe|C:/npm/leasereap/leasereap.js|acquire|x": true,
		"node.exe|C:/npm/bin/npx-cli.js|--yes|leasereap@1.2.3|acquire|x":    true,
		"npm exec leasereap acquire x||":                                    true,
		"node|/usr/bin/pnpm|dlx|leasereap|acquire|x":                        true,
		"node|/src/leasereap/agent.js":                                      false,
		"node|/usr/bin/agent|leasereap":                                     false,
		"node|leasereap-agent.js":                                           false,
		"agent|/src/leasereap":                                              false,
		"npm exec agent leasereap":                                          false,
		"npm run dev":                                                       false,
		"node":                                                              false,
		"":                                                                  false,
	} {
		if got := isNpmLauncher(strings.Split(line, "|")); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
