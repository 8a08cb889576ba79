// Package simulation tests the real worker, lifecycle, Diagnose and Judge in a fake world of
// processes, pid namespaces, boots, files, notes, notices and time. All of it is in test files.
//
// A history is a list of operations, made from a seed or read from a script in
// testdata. These invariants hold throughout:
//
//  1. No record is removed while a process that it names lives.
//  2. Every removal has an event or a tombstone, under one id, and there is one
//     event for each change of state.
//  3. lifecycle.Predict says what a new watcher then does.
//  4. Once the faults stop, every provably dead record goes, and no pin or timer is left.
//  5. A note lists every live owner, goes with its record, and is not written in a dry
//     run. The presence lock is held while a note says that our namespace ends with it.
//  6. No consent removes a record while a visible process may own it.
//  7. No advice kills a live owner, or a process that works for one.
//  8. No advice leads to a command that then refuses, if nothing has changed.
//  9. Once the faults stop, following the advice unblocks the user.
//
// cannotDetect has the exceptions to the first. A sibling's leasereap is not the real
// one: it only holds its presence lock, and writes notes that are right.
//
// A failing seed is shrunk and saved as a script. To see each step of a script:
//
//	go test -run TestScripts/NAME -v -steps
//
// To extend the world, give it the new state and add a row to verbs.
package simulation
