package rig

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// Identity is what a process would write about itself. In a namespace that is
// not what others see.
type Identity struct {
	PID         int
	Fingerprint string
}

// Owner is a real process that does nothing until it is told to. It ends with
// the test.
type Owner struct {
	Identity

	t       testing.TB
	cmd     *exec.Cmd
	orders  io.WriteCloser
	replies *json.Decoder
}

// StartOwner starts an owner beside the test. Once it has died, no other process
// gets its pid by chance.
func StartOwner(t testing.TB) *Owner {
	t.Helper()
	cmd := ownerCommand(t, Sandbox{})
	leadGroup(cmd)
	o := startOwner(t, cmd)
	reservePID(t, o.cmd.Process.Pid)
	return o
}

// StartOwnerIn starts an owner in a sandbox.
func StartOwnerIn(t testing.TB, in Sandbox) *Owner {
	t.Helper()
	return startOwner(t, ownerCommand(t, in))
}

func ownerCommand(t testing.TB, in Sandbox) *exec.Cmd {
	t.Helper()
	// The race detector otherwise holds up each exit by a second.
	return in.command(t, append(os.Environ(), roleEnv+"=owner", "GORACE=atexit_sleep_ms=0"), self())
}

func startOwner(t testing.TB, cmd *exec.Cmd) *Owner {
	t.Helper()
	cmd.Stderr = os.Stderr
	orders, err := cmd.StdinPipe()
	Must(t, err)
	replies, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	o := &Owner{t: t, cmd: cmd, orders: orders, replies: json.NewDecoder(replies)}
	t.Cleanup(o.Kill)
	o.awaitReply()
	return o
}

// DeadOwner returns the identity of a process that has been killed and reaped.
func DeadOwner(t testing.TB) Identity {
	t.Helper()
	o := StartOwner(t)
	o.Kill()
	return o.Identity
}

// Kill kills the owner and reaps it. It may be called twice.
func (o *Owner) Kill() {
	_ = o.cmd.Process.Kill()
	_ = o.cmd.Wait()
}

// Exit has the owner end by itself, and reaps it.
func (o *Owner) Exit() {
	o.t.Helper()
	Must(o.t, o.orders.Close())
	Must(o.t, o.cmd.Wait())
}

// Quit orders the owner to end with this exit code. It neither waits nor reaps,
// so the status stays there for others to read.
func (o *Owner) Quit(code int) {
	o.t.Helper()
	_, err := fmt.Fprintln(o.orders, code)
	Must(o.t, err)
}

// SendKill kills the owner. Like Quit, it neither waits nor reaps.
func (o *Owner) SendKill() { _ = o.cmd.Process.Kill() }

// Trick is something that a living process can do to itself.
type Trick string

// Ping does nothing, and so shows that the owner still runs.
const Ping Trick = "ping"

// tricks run off the main thread, and may send work to it.
var tricks = map[Trick]func(mainThread chan<- func()) error{
	Ping: func(chan<- func()) error { return nil },
}

// Do returns once the owner has done the trick.
func (o *Owner) Do(trick Trick) {
	o.t.Helper()
	_, err := fmt.Fprintln(o.orders, trick)
	Must(o.t, err)
	o.awaitReply()
}

func (o *Owner) awaitReply() {
	o.t.Helper()
	if err := o.replies.Decode(&o.Identity); err != nil {
		o.t.Fatalf("owner %d does not answer: %v", o.cmd.Process.Pid, err)
	}
}

func serveOwner() error {
	mainThread := make(chan func())
	go func() { exitRole(obey(mainThread)) }()
	for {
		(<-mainThread)()
	}
}

// obey sends our identity at the start and after each trick, until stdin ends.
func obey(mainThread chan<- func()) error {
	fingerprint, err := ownFingerprint()
	if err != nil {
		return err
	}
	orders, replies := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		if err := replies.Encode(Identity{os.Getpid(), fingerprint}); err != nil {
			return err
		}
		if !orders.Scan() {
			return orders.Err()
		}
		if code, err := strconv.Atoi(orders.Text()); err == nil {
			os.Exit(code)
		}
		if err := tricks[Trick(orders.Text())](mainThread); err != nil {
			return err
		}
	}
}
