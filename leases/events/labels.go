package events

import (
	"encoding/json"
	"fmt"
	"regexp"
)

// Labels are the same in every event of a run, such as a pod's name.
type Labels map[string]string

// Check refuses a key that a log store would split, such as one with a dot, and labels
// that would take more than a quarter of an event's line.
func (l Labels) Check() error {
	valid := regexp.MustCompile(`^[\w-]+$`)
	for key := range l {
		if !valid.MatchString(key) {
			return fmt.Errorf("expected a label's key of letters, digits, _ and -, got %q", key)
		}
	}
	if text, _ := json.Marshal(l); len(EscapeJSON(text)) > maxLine/4 {
		return fmt.Errorf("expected labels of at most %d bytes in all, as JSON", maxLine/4)
	}
	return nil
}
