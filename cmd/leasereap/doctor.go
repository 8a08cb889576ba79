package main

import (
	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/doctor"
)

func newDoctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show what works on this machine, and what limits leasereap here",
		Long: `Try each back end on children of our own, and show what limits the verdicts here.
The latency is from killing a child until the back end reports it.`,
		Example: "  leasereap doctor",
		Args:    cobra.NoArgs,
		RunE:    action(func(*cobra.Command, []string) error { return doctor.Run(version()) }),
	}
}

func newIdle() *cobra.Command {
	return &cobra.Command{Use: doctor.IdleCommand, Hidden: true, Run: func(*cobra.Command, []string) { doctor.Idle() }}
}
