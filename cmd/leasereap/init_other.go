//go:build !linux

package main

func asInit(program func() int) int { return program() }
