package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/records"
)

// target is the one record or lease that a command is about: a PATH, or --name.
type target struct{ name string }

func (t *target) register(command *cobra.Command) {
	command.Flags().StringVar(&t.name, "name", "", "in place of PATH: the lease `NAME` in the default folder, which plain status and watch cover")
}

// path takes the arguments that stand for PATH.
func (t *target) path(args []string) (string, error) {
	switch {
	case len(args) == 1 && t.name == "":
		return args[0], nil
	case len(args) > 0 || t.name == "":
		return "", usage(errors.New("expected one argument, PATH, or else --name NAME"))
	}
	own, err := formats.Preset("leasereap")
	if err != nil {
		return "", err
	}
	if !filepath.IsLocal(t.name) || strings.ContainsAny(t.name, `/\`) || strings.HasPrefix(t.name, ".") || !own.Matches(t.name) {
		return "", usage(fmt.Errorf("--name: expected a name with no slash and no dot at its start, got %q", t.name))
	}
	folders, err := own.DefaultPaths()
	if len(folders) == 0 {
		return "", fmt.Errorf("--name: there is no default folder: %w", err)
	}
	path := filepath.Join(folders[0], t.name)
	if t.name == own.Record || records.NeverRemoved(path) != "" {
		return "", usage(fmt.Errorf("--name: %q is the name of another kind of file", t.name))
	}
	return path, nil
}

const recordHelp = `PATH is any record that 'leasereap scan' or 'status' lists, or DATABASE#KEY for a
row. Write FORMAT=PATH if its name and place do not give its format away.`

// recordFlags are the flags of every command that is about one record of any format.
type recordFlags struct {
	sourceFlags
	target
}

func (f *recordFlags) register(command *cobra.Command) {
	f.sourceFlags.register(command)
	f.target.register(command)
}

func (f *recordFlags) query(args []string) (records.Query, error) {
	path, err := f.path(args)
	if err != nil {
		return records.Query{}, err
	}
	q, err := f.resolver.Query(path)
	return q, usage(err)
}

// lineWithoutRecord is the JSON of a path that has no record, or whose record cannot be read.
func lineWithoutRecord(path string, err error) output.StatusLine {
	line := output.StatusLine{Path: path, Verdict: leases.Unknown, Reason: leases.Unreadable, Message: err.Error()}
	if none, ok := errors.AsType[records.NoRecordError](err); ok && none.Missing() {
		line.Verdict, line.Reason = "free", "missing"
	} else if ok {
		line.Verdict, line.Reason = "none", "no-record"
	}
	return line
}

// argsFor names the record to another command, from any working directory.
func (f *recordFlags) argsFor(q records.Query) (args []string) {
	if path, err := filepath.Abs(f.resolver.ConfigPath); err == nil && f.resolver.ConfigPath != "" {
		args = append(args, "--config", path)
	}
	if q.SharedPIDSpace {
		args = append(args, "--pid-space", "shared")
	}
	if q.Format != nil {
		return append(args, q.Format.Name+"="+q.Path)
	}
	return append(args, q.Path)
}
