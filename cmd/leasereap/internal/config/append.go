package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/leasereap/leasereap/leases/system"
)

// Append adds tables to the end of a config, which need not exist yet. If they are its first
// sources, the defaults stay on. The rest of the file stays as it is, and so does its mode.
func Append(path, tables string) error {
	old, err := readConfig(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if bytes.ContainsRune(old, 0) {
		return fmt.Errorf("%s is not UTF-8; save it as that, and try again", path)
	}
	before, err := parseConfig(path, old)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	text, hasMark := strings.CutPrefix(string(old), "\ufeff")
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if !before.HasSources() && !before.KeepsDefaults() {
		text = "defaults = true" + newline + text
	}
	text += strings.ReplaceAll("\n"+tables, "\n", newline)
	if hasMark {
		text = "\ufeff" + text
	}
	if _, err := parseConfig(path, []byte(text)); err != nil {
		return fmt.Errorf("%s would not be valid with this at its end, so add it by hand: %w\n%s", path, err, tables)
	}
	return replace(path, text)
}

// replace writes the whole file or nothing, through a link if the path is one.
func replace(path, text string) error {
	if err := system.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".config-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err = errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	system.HandOver(draft.Name())
	return os.Rename(draft.Name(), path)
}
