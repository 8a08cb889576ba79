package table

// This file reads a WAL without SQLite, which would index all of it again for
// every commit that we want to see. See https://sqlite.org/walformat.html.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math"
	"os"
)

type (
	// walHeader has salts that are new whenever the WAL starts again.
	walHeader [32]byte
	// frameHeader has a checksum that also covers all earlier frames.
	frameHeader [24]byte
	walChecksum [2]uint32
)

func (h *walHeader) pageSize() int64 { return int64(binary.BigEndian.Uint32(h[8:])) }
func (h *walHeader) salts() []byte   { return h[16:24] }
func (h *walHeader) bigEndian() bool { return h[3]&1 == 1 }

// frameOffset locates a frame. The first is number 1.
func (h *walHeader) frameOffset(frame uint32) int64 {
	return int64(len(h)) + int64(frame-1)*(int64(len(frameHeader{}))+h.pageSize())
}

// readWALHeader returns zeros unless the file starts with a valid header.
func readWALHeader(file *os.File) (h walHeader, err error) {
	const magic = 0x377f0682
	if _, err := file.ReadAt(h[:], 0); err != nil {
		return walHeader{}, ignoreEOF(err)
	}
	size := h.pageSize()
	if binary.BigEndian.Uint32(h[:])&^1 != magic || size < 512 || size > 65536 || size&(size-1) != 0 ||
		(walChecksum{}).add(h[:24], h.bigEndian()) != storedChecksum(h[24:]) {
		return walHeader{}, nil
	}
	return h, nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func storedChecksum(b []byte) walChecksum {
	return walChecksum{binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:])}
}

func (c walChecksum) add(data []byte, bigEndian bool) walChecksum {
	a, b := c[0], c[1]
	for ; len(data) >= 8; data = data[8:] {
		x, y := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
		if bigEndian {
			x, y = binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
		}
		a += x + b
		b += y + a
	}
	return walChecksum{a, b}
}

type walFrame struct {
	number uint32
	header frameHeader
}

// walIndex locates the pages of a WAL's committed transactions.
type walIndex struct {
	header walHeader         // zeros if there is no WAL
	frames map[uint32]uint32 // the latest frame of each page
	// first and last are the first and last frames of the last transaction.
	first, last walFrame
	// pages is the database's size after that transaction. fewestPages is its smallest size
	// after any transaction that the last scan found.
	pages, fewestPages uint32
	// unfinished is set if valid frames with no commit follow last.
	unfinished bool
}

func (w *walIndex) exists() bool { return w.header != walHeader{} }

// describes reports whether file still holds all that has been indexed. Only the last
// transaction can disappear while the header stays the same: if its writer dies or fails
// to sync before it tells other connections, the next writer overwrites it.
func (w *walIndex) describes(file *os.File) bool {
	holds := func(f walFrame) bool {
		var now frameHeader
		_, err := file.ReadAt(now[:], w.header.frameOffset(f.number))
		return err == nil && now == f.header
	}
	header, err := readWALHeader(file)
	return err == nil && w.exists() && header == w.header && (w.last.number == 0 || holds(w.first) && holds(w.last))
}

// scan adds the transactions that were committed since the last scan.
func (w *walIndex) scan(file *os.File) error {
	info, err := file.Stat() // Its size ends the scan, however fast the writer is.
	if err != nil {
		return err
	}
	sum := storedChecksum(w.header[24:])
	if w.last.number > 0 {
		sum = storedChecksum(w.last.header[16:])
	}
	w.fewestPages = math.MaxUint32
	var first walFrame
	pending := map[uint32]uint32{}
	buf := make([]byte, int64(len(frameHeader{}))+w.header.pageSize())
	for number := w.last.number + 1; w.header.frameOffset(number+1) <= info.Size(); number++ {
		if _, err = file.ReadAt(buf, w.header.frameOffset(number)); err != nil {
			break
		}
		frame := walFrame{number, frameHeader(buf)}
		page, pagesAfterCommit := binary.BigEndian.Uint32(buf), binary.BigEndian.Uint32(buf[4:])
		sum = sum.add(buf[:8], w.header.bigEndian()).add(buf[len(frame.header):], w.header.bigEndian())
		if page == 0 || !bytes.Equal(buf[8:16], w.header.salts()) || sum != storedChecksum(buf[16:]) {
			break
		}
		if len(pending) == 0 {
			first = frame
		}
		pending[page] = number
		if pagesAfterCommit != 0 {
			maps.Copy(w.frames, pending)
			pending = map[uint32]uint32{}
			w.first, w.last = first, frame
			w.pages, w.fewestPages = pagesAfterCommit, min(w.fewestPages, pagesAfterCommit)
		}
	}
	w.unfinished = len(pending) > 0
	return ignoreEOF(err)
}

// sharedHeader is the start of the -shm file, where the program's connections share the WAL's
// state. A crash leaves it stale, so we never use it to choose which frames to read.
type sharedHeader [136]byte

// describes reports whether the header is complete and belongs to this WAL. It is false
// while SQLite rebuilds the file: the last read mark is set only at the end of that.
func (s *sharedHeader) describes(wal *walHeader) bool {
	return bytes.Equal(s[:48], s[48:96]) && bytes.Equal(s[32:40], wal.salts()) && binary.NativeEndian.Uint32(s[116:]) != 0
}

func (s *sharedHeader) lastCommit() uint32 { return binary.NativeEndian.Uint32(s[16:]) }

// checkpointLimit is the last frame that a checkpoint has set out to copy.
func (s *sharedHeader) checkpointLimit() uint32 { return binary.NativeEndian.Uint32(s[128:]) }
