//go:build !linux

package process

// AccountOf knows nothing here.
func AccountOf(int) Account { return Account{} }
