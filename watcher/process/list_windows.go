package process

import (
	"errors"
	"strings"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

// PIDs lists the processes that we can see.
func PIDs() (pids []int) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // the handle is ours
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		pids = append(pids, int(entry.ProcessID))
	}
	return pids
}

// Args returns a process's command line.
func Args(pid int) []string {
	line, _ := readParameter(pid, func(p *parameters) (uintptr, uintptr) { return p.commandLine.address, uintptr(p.commandLine.size) })
	args, _ := windows.DecomposeCommandLine(line)
	return args
}

// Environ returns a process's environment.
func Environ(pid int) []string {
	block, _ := readParameter(pid, func(p *parameters) (uintptr, uintptr) { return p.environment, p.environmentSize })
	block, _, _ = strings.Cut(block, "\x00\x00")
	return strings.Split(block, "\x00")
}

// Cwd returns a process's working directory.
func Cwd(pid int) (string, error) {
	return readParameter(pid, func(p *parameters) (uintptr, uintptr) { return p.cwd.address, uintptr(p.cwd.size) })
}

// parameters is a 64-bit RTL_USER_PROCESS_PARAMETERS. That of x/sys has pointers, which must
// not hold another process's addresses.
type parameters struct {
	_               [0x28]byte
	stdout, _       windows.Handle
	cwd             remoteString
	_               [0x28]byte
	commandLine     remoteString
	environment     uintptr
	_               [0x368]byte
	environmentSize uintptr
}

type remoteString struct {
	size, _ uint16
	address uintptr
}

// openParameters returns a handle with that access too, which the caller closes.
func openParameters(pid int, access uint32) (h windows.Handle, p parameters, err error) {
	h, err = windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.PROCESS_VM_READ|access, false, uint32(pid))
	if err != nil {
		return 0, p, err
	}
	var is32Bit bool
	var basic [6]uintptr // PROCESS_BASIC_INFORMATION, whose second word is the PEB's address
	var address uintptr
	if windows.IsWow64Process(h, &is32Bit) != nil || is32Bit { // it updates another copy
		err = errors.ErrUnsupported
	}
	if err == nil {
		err = windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil)
	}
	if err == nil {
		err = readMemory(h, basic[1]+unsafe.Offsetof(windows.PEB{}.ProcessParameters), &address)
	}
	if err == nil {
		err = readMemory(h, address, &p)
	}
	if err != nil {
		_ = windows.CloseHandle(h)
	}
	return h, p, err
}

// readParameter reads one of the UTF-16 strings that a process keeps in its own memory.
func readParameter(pid int, find func(*parameters) (address, size uintptr)) (string, error) {
	h, p, err := openParameters(pid, 0)
	if err != nil {
		return "", err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is ours
	address, size := find(&p)
	text := make([]uint16, min(size, 1<<20)/2+1)
	err = windows.ReadProcessMemory(h, address, (*byte)(unsafe.Pointer(&text[0])), uintptr(2*(len(text)-1)), nil)
	return string(utf16.Decode(text[:len(text)-1])), err
}

func readMemory[T uintptr | parameters](h windows.Handle, address uintptr, into *T) error {
	return windows.ReadProcessMemory(h, address, (*byte)(unsafe.Pointer(into)), unsafe.Sizeof(*into), nil)
}

// userOf returns the SID of a process's user, or "".
func userOf(pid int) string {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return ""
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the handle is ours
	var token windows.Token
	if windows.OpenProcessToken(h, windows.TOKEN_QUERY, &token) != nil {
		return ""
	}
	defer token.Close()
	user, err := token.GetTokenUser()
	if err != nil {
		return ""
	}
	return user.User.Sid.String()
}

// Program returns the path of a process's executable, where that tells more than its name.
func Program(int) string { return "" }
