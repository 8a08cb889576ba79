package recognise

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/leasereap/leasereap/leases/internal/regex"
)

// This file tells a record that says only who owns something from one that also holds data,
// such as a journal for recovery. What it does not know counts as data.

// ownershipKeys, and processKeys, are in lower case with no "_" or "-".
var ownershipKeys = []string{
	"acquired", "address", "args", "argv", "boot", "bootid", "cmd", "command", "created", "createdat", "date", "expires", "expiresat", "format",
	"heartbeat", "heartbeatat", "holder", "host", "hostname", "id", "label", "lockedat", "name", "nonce", "owner", "ownerid", "ownerpid", "pgid", "pid", "ppid",
	"processid", "sessionid", "since", "start", "started", "time", "timestamp", "token", "ts", "uid", "updatedat", "url", "user", "username", "uuid", "version",
}

func isOwnershipKey(key string) bool {
	key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(key)))
	return slices.Contains(ownershipKeys, key) || slices.Contains(processKeys, key)
}

func jsonHasData(object gjson.Result) bool {
	for key, value := range object.Map() {
		if !isOwnershipKey(key) || value.IsObject() && jsonHasData(value) {
			return true
		}
	}
	return false
}

func linesHaveData(lines []string, l layout) bool {
	for i, line := range lines {
		line = strings.Trim(line, " \t\"'")
		labels := regex.Must(label).FindAllStringSubmatch(line, -1)
		switch {
		case l.hostAt != nil && l.hostAt.Line == i+1, isNumber(line), namesNobody(line):
		case len(labels) == 0, slices.ContainsFunc(labels, func(found []string) bool { return !isOwnershipKey(found[1]) }):
			return true
		}
	}
	return false
}

// label finds each KEY of "KEY=VALUE" and "KEY: VALUE", and the first of "pid 42".
const label = `(?i)(?:^|[\s,;])([a-z][\w-]*)(?:\s*[=:]| \d+$)`
