package table

// This file reads a database while its program writes, with no lock.
//
// A snapshot is the main file overlaid with the WAL up to its last commit. Frames
// that the program appends do not affect it. These events make it inconsistent:
//
//   - The WAL is restarted, truncated or deleted. Its frames may be overwritten, and
//     we cannot see what the next WAL has changed. The WAL's header reveals this.
//   - A checkpoint copies a later frame over a page that we take from the main file,
//     or cuts that page off.
//   - With no WAL, anything writes to the main file.
//
// So each query is checked afterwards. After such an event it is still valid if the pages
// that it used are the same in a new snapshot. Comparing them is faster than the query.

import (
	"encoding/binary"
	"hash/maphash"
	"io"
	"math"
	"os"
	"slices"
)

// dbSnapshot is one committed state of a database. Its files are open only
// during run.
type dbSnapshot struct {
	files         databaseFiles
	main, walFile *os.File
	version       fileVersion // of the main file
	size          int64
	// wal is kept between passes, so that each frame is indexed only once.
	wal walIndex

	runs  uint32
	reads []pageRead // of this run
}

// pageRead is a read of one page, or part of one.
type pageRead struct {
	offset  int64
	length  int
	hash    uint64
	fromWAL bool
}

var pageSeed = maphash.MakeSeed()

// run calls query, which reads from s, on the latest commit. It returns query's error
// only if the pages that query read were consistent, and otherwise its own.
func (s *dbSnapshot) run(files databaseFiles, query func() error) (err error) {
	s.files = files
	s.main, err = files.open("", os.O_RDONLY)
	if err != nil {
		return err
	}
	defer func() {
		s.main.Close()
		s.closeWAL()
		s.main, s.reads = nil, nil
	}()
	if _, err := s.advance(); err != nil {
		return err
	}
	s.runs++
	hadWAL, size := s.wal.exists(), s.size
	queryErr := query()

	intact, err := s.advance()
	// With no WAL, always compare the pages: a program can open, write and close the
	// database within one tick of the file's mtime, and leave the header unchanged.
	if err == nil && (!intact || !hadWAL) {
		// SQLite reports a page beyond the size as corrupt without reading it, so an error
		// cannot be trusted if the size has changed.
		intact = (queryErr == nil || size == s.size) && s.readsRepeat()
		if intact {
			intact, err = s.advance()
		}
	}
	switch {
	case err != nil:
		return err
	case !intact:
		return errBeingWritten
	}
	return queryErr
}

// advance moves to the latest commit. It reports whether the pages that were read from
// the previous snapshot are known to have been consistent.
func (s *dbSnapshot) advance() (intact bool, err error) {
	previous, hadWAL, lastFrame := s.version, s.wal.exists(), s.wal.last.number
	// A write in progress shows as a journal or a WAL, and a finished one as a new version
	// of the main file. To miss neither, the new snapshot takes the version from before we
	// check those files, and the previous one is compared with the version from after.
	s.version = s.files.mainVersion(s.main)
	if err := s.files.checkJournal(); err != nil {
		return false, err
	}
	sameWAL, err := s.indexWAL()
	if err != nil {
		return false, err
	}
	after := s.files.mainVersion(s.main)
	if after.id != s.files.id {
		return false, errBeingWritten
	}
	s.size = after.size
	if s.wal.last.number > 0 {
		s.size = int64(s.wal.pages) * s.wal.header.pageSize()
	}
	if !hadWAL {
		return after == previous, nil
	}
	return sameWAL && (!slices.ContainsFunc(s.reads, s.superseded) || s.noCheckpointBeyond(lastFrame)), nil
}

// indexWAL reopens the WAL by name, and indexes its new commits. same is true if it
// still holds all that was indexed before.
func (s *dbSnapshot) indexWAL() (same bool, err error) {
	s.closeWAL()
	if s.version.size > 0 { // SQLite discards an empty database's WAL
		s.walFile, err = s.files.openIfExists(walSuffix)
		if err != nil {
			return false, err
		}
	}
	if s.walFile == nil {
		s.wal = walIndex{}
		return false, nil
	}
	same = s.wal.describes(s.walFile)
	if !same {
		s.wal = walIndex{frames: map[uint32]uint32{}}
		s.wal.header, err = readWALHeader(s.walFile)
		if !s.wal.exists() {
			return false, err
		}
	}
	// An unfinished transaction may be large, and may rewrite its frames. Scan it
	// again only once there is a commit.
	if s.wal.unfinished {
		if shared := s.files.sharedHeader(); shared.describes(&s.wal.header) && shared.lastCommit() == s.wal.last.number {
			s.wal.fewestPages = math.MaxUint32
			return same, nil
		}
	}
	if err = s.wal.scan(s.walFile); err == nil && !s.wal.describes(s.walFile) {
		err = errBeingWritten // a restart cut the scan short
	}
	return same, err
}

func (s *dbSnapshot) closeWAL() {
	if s.walFile != nil {
		s.walFile.Close()
		s.walFile = nil
	}
}

// superseded reports whether r came from the main file, and a later commit has
// changed or dropped its page.
func (s *dbSnapshot) superseded(r pageRead) bool {
	page := uint32(r.offset/s.wal.header.pageSize()) + 1
	return !r.fromWAL && (s.wal.frames[page] != 0 || page > s.wal.fewestPages)
}

// noCheckpointBeyond reports whether the -shm file proves that no checkpoint has copied
// a later frame into the main file. The -shm file may be stale, so it is trusted only if
// it records a commit after frame.
func (s *dbSnapshot) noCheckpointBeyond(frame uint32) bool {
	for range 2 { // One read could mix the states before and after a restart.
		shared := s.files.sharedHeader()
		if !shared.describes(&s.wal.header) || shared.lastCommit() <= frame || shared.checkpointLimit() > frame {
			return false
		}
	}
	return true
}

// readsRepeat makes this run's reads again, and reports whether all are the same.
func (s *dbSnapshot) readsRepeat() bool {
	var buf []byte
	for i, before := range s.reads {
		buf = slices.Grow(buf[:0], before.length)[:before.length]
		var err error
		s.reads[i], err = s.readPage(buf, before.offset)
		if err != nil || s.reads[i].hash != before.hash {
			return false
		}
	}
	return true
}

// readPage fills p, or as much of it as lies in one page. Bytes past the end of the file
// read as zeros.
func (s *dbSnapshot) readPage(p []byte, offset int64) (pageRead, error) {
	file, at := s.main, offset
	if s.wal.exists() {
		size := s.wal.header.pageSize()
		p = p[:min(int64(len(p)), size-offset%size)]
		if frame := s.wal.frames[uint32(offset/size)+1]; frame != 0 {
			file, at = s.walFile, s.wal.header.frameOffset(frame)+int64(len(frameHeader{}))+offset%size
		}
	}
	n, err := file.ReadAt(p, at)
	clear(p[n:])
	maskHeader(p, offset)
	return pageRead{offset, len(p), maphash.Bytes(pageSeed, p), file != s.main}, ignoreEOF(err)
}

// Offsets in a database's header.
const (
	changeCounterOffset = 24
	headerSize          = 100
)

// maskHeader edits the database header in p. It marks the database as having no WAL,
// since the snapshot already includes it. It also clears the fields that every commit
// changes and no query needs, so that they do not count as a changed page.
func maskHeader(p []byte, offset int64) {
	const rollbackFormat, walFormat = 1, 2
	for i := range min(int64(len(p)), headerSize-offset) {
		switch at := offset + i; {
		case (at == 18 || at == 19) && p[i] == walFormat:
			p[i] = rollbackFormat
		case at >= changeCounterOffset && at < 40, at >= 92: // counters, size and free list
			p[i] = 0
		}
	}
}

// ReadAt is how SQLite reads the snapshot. Outside run, it is empty.
func (s *dbSnapshot) ReadAt(p []byte, offset int64) (n int, err error) {
	if s.main == nil {
		return 0, io.EOF
	}
	for n < len(p) {
		r, err := s.readPage(p[n:], offset+int64(n))
		if err != nil {
			return n, err
		}
		s.reads, n = append(s.reads, r), n+r.length
	}
	// A new change counter makes SQLite drop the pages that it cached in earlier runs.
	if at := changeCounterOffset - offset; at >= 0 && at+4 <= int64(n) {
		binary.BigEndian.PutUint32(p[at:], s.runs)
	}
	return n, nil
}
