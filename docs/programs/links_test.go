package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.+)`), regexp.MustCompile(`[^\w -]`)
	hasAnchor := func(page, anchor string) bool {
		text, _ := os.ReadFile(page)
		return slices.ContainsFunc(heading.FindAllStringSubmatch(string(text), -1), func(h []string) bool {
			return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
		})
	}
	for _, pattern := range []string{"../../*.md", "../*.md", "../*/*.md"} {
		pages, _ := filepath.Glob(pattern)
		if len(pages) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, page := range pages {
			text, _ := os.ReadFile(page)
			for _, l := range link.FindAllStringSubmatch(string(text), -1) {
				target := filepath.Join(filepath.Dir(page), cmp.Or(l[1], filepath.Base(page)))
				if _, err := os.Stat(target); err != nil || l[2] != "" && !hasAnchor(target, l[2]) {
					t.Errorf("%s: %s leads nowhere", page, l[0][1:])
				}
			}
		}
	}
}
