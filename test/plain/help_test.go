package plain

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestEveryHelpHasAnExample(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	var seen []string
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		seen = append(seen, command)
		help := cli.Run(strings.Fields(command + " --help")...).Exits(0).Stdout
		section := func(title string) string {
			_, rest, _ := strings.Cut(help, title+":\n")
			body, _, _ := strings.Cut(rest, "\n\n")
			return body
		}
		if !strings.Contains(section("Examples"), "leasereap"+command) {
			t.Errorf("leasereap%s --help has no example of it", command)
		}
		_, lists, _ := strings.Cut(help, "Examples:\n"+section("Examples"))
		for _, sub := range regexp.MustCompile(`(?m)^  (\w+) `).FindAllStringSubmatch(lists, -1) {
			queue = append(queue, command+" "+sub[1])
		}
	}
	if seen[1] != " fix" || !slices.Contains(seen, " watch") || !slices.Contains(seen, " config check") {
		t.Errorf("the help lists only %q", seen)
	}
}
