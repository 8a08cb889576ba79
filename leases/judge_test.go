package leases

import (
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func TestJudge(t *testing.T) {
	exact := func(r *Record, _ *Facts) { r.Owner.Start = Fingerprint{"linux", 500} }
	gone := func(_ *Record, f *Facts) { f.Processes = nil }
	otherStart := func(_ *Record, f *Facts) { f.Processes[0].Start = 900 }
	younger := func(d time.Duration) change {
		return func(_ *Record, f *Facts) { f.Processes[0].Started = noon.Add(d) }
	}
	drift := func(d time.Duration) change { return func(_ *Record, f *Facts) { f.Clock.Drift = d } }
	site := func(edit func(*Site)) change { return func(_ *Record, f *Facts) { edit(&f.Site) } }
	owner := func(edit func(*Owner)) change { return func(r *Record, _ *Facts) { edit(&r.Owner) } }
	process := func(edit func(*Process)) change { return func(_ *Record, f *Facts) { edit(&f.Processes[0]) } }
	lock := func(l Lock) change { return func(_ *Record, f *Facts) { f.Lock = l } }
	hide := process(func(p *Process) { *p = Process{PID: 42, Hidden: true} })
	foreign := process(func(p *Process) { p.Foreign = true })
	mine := func(r *Record, _ *Facts) { r.Mine = true }
	selfWritten := func(r *Record, _ *Facts) { r.SelfWritten = true }
	otherHost := owner(func(o *Owner) { o.Host = "other" })
	otherBoot := owner(func(o *Owner) { o.Boot = "earlier" })
	thisBoot := owner(func(o *Owner) { o.Boot = "NOW" })
	otherNamespace := owner(func(o *Owner) { o.Namespace = "pid:[2]" })
	in := func(namespace string) change { return process(func(p *Process) { p.Namespace = namespace }) }
	vouched := site(func(s *Site) { s.PIDSpace = SharedPIDSpace })
	exposed := site(func(s *Site) { s.Sharing |= BeyondContainer })
	mac := site(func(s *Site) { s.OS, s.Arrived = "darwin", DuringWatch })
	watched := func(_ *Record, f *Facts) { f.Sight = Watched }
	witnessed := func(_ *Record, f *Facts) { f.OwnerNamed = DuringWatch }
	mayWrite := process(func(p *Process) { p.MayWrite = true })
	sibling := func(_ *Record, f *Facts) { f.Siblings = Sibling }
	systemInit := process(func(p *Process) { p.Init = true })
	second := func(r *Record, _ *Facts) { r.AddOwners(Owner{PID: 43}) }
	noted := func(start uint64, n Note) change {
		n.Owners = []Owner{{PID: 7, Start: Fingerprint{"linux", start}}}
		return func(_ *Record, f *Facts) { f.Note = &n }
	}

	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"torn":                            {[]change{gone, func(r *Record, _ *Facts) { r.Problem = "torn" }}, "unknown (unreadable)"},
		"pid 0":                           {[]change{gone, owner(func(o *Owner) { o.PID = 0 })}, "unknown (unreadable)"},
		"lock held":                       {[]change{gone, exposed, lock(Held)}, "alive (lock-held)"},
		"lock free":                       {[]change{gone, exposed, lock(Free)}, "dead (lock-released)"},
		"lock free, owner confirmed":      {[]change{exact, lock(Free)}, "alive (confirmed)"},
		"confirmed, however young":        {[]change{exact, younger(time.Hour), exposed}, "alive (confirmed)"},
		"seen to exit, host renamed":      {[]change{gone, otherHost, func(_ *Record, f *Facts) { f.Sight = SeenToExit }}, "dead (owner-exited)"},
		"other host":                      {[]change{gone, otherHost}, "unknown (other-host)"},
		"other name for this boot":        {[]change{gone, otherHost, thisBoot}, "dead (owner-missing)"},
		"other host, vouched":             {[]change{gone, otherHost, vouched}, "dead (owner-missing)"},
		"other host and boot, vouched":    {[]change{gone, otherHost, otherBoot, vouched}, "unknown (other-host)"},
		"other OS, vouched":               {[]change{gone, vouched, owner(func(o *Owner) { o.Start = Fingerprint{"windows", 1} })}, "unknown (other-host)"},
		"other namespace":                 {[]change{gone, otherNamespace}, "unknown (other-namespace)"},
		"in the other namespace":          {[]change{exact, otherNamespace, in("pid:[2]")}, "alive (confirmed)"},
		"in an unknown namespace":         {[]change{exact, otherNamespace, lock(Free)}, "alive (confirmed)"},
		"same start in our namespace":     {[]change{exact, otherNamespace, in("pid:[1]")}, "unknown (other-namespace)"},
		"same start, vouched":             {[]change{exact, otherNamespace, in("pid:[1]"), vouched}, "alive (unconfirmed)"},
		"same start, lock free":           {[]change{exact, otherNamespace, in("pid:[3]"), lock(Free)}, "dead (lock-released)"},
		"network filesystem":              {[]change{gone, site(func(s *Site) { s.Sharing |= OverNetwork })}, "unknown (shared-volume)"},
		"sandbox":                         {[]change{gone, exposed}, "unknown (other-namespace)"},
		"sandbox, record names it":        {[]change{gone, exposed, thisBoot, owner(func(o *Owner) { o.Namespace = "pid:[1]" })}, "dead (owner-missing)"},
		"Mac, owner never seen":           {[]change{gone, mac}, "unknown (shared-volume)"},
		"Mac, owner was seen":             {[]change{gone, mac, watched}, "dead (owner-exited)"},
		"pid and start recur":             {[]change{exact, otherBoot}, "dead (rebooted)"},
		"missing":                         {[]change{gone}, "dead (owner-missing)"},
		"other start":                     {[]change{exact, otherStart}, "dead (pid-reused)"},
		"other start, shifted":            {[]change{exact, otherStart, process(func(p *Process) { p.Shifts = []time.Duration{-4 * time.Second} })}, "alive (confirmed)"},
		"other start, shift unknown":      {[]change{exact, otherStart, process(func(p *Process) { p.ShiftUnknown = true })}, "alive (unconfirmed)"},
		"epoch seconds declared as ticks": {[]change{owner(func(o *Owner) { o.Start = Fingerprint{"linux", uint64(noon.Unix())} })}, "alive (unconfirmed)"},
		"thread":                          {[]change{process(func(p *Process) { p.Thread = true })}, "dead (pid-reused)"},
		"our own pid":                     {[]change{younger(time.Second), process(func(p *Process) { p.Self = true })}, "dead (pid-reused)"},
		"Termux":                          {[]change{hide, foreign, mine, site(func(s *Site) { s.OS = "android" })}, "dead (pid-reused)"},
		"hidepid, self-written":           {[]change{hide, foreign, mine, selfWritten}, "dead (pid-reused)"},
		"hidepid, pid file":               {[]change{hide, foreign, mine}, "unknown (hidden)"},
		"hidepid, another's record":       {[]change{hide, foreign, selfWritten}, "unknown (hidden)"},
		"hidepid, may be signalled":       {[]change{hide, mine, selfWritten}, "unknown (hidden)"},
		"younger by 3 s":                  {[]change{younger(3 * time.Second)}, "dead (pid-reused)"},
		"younger by 1 s":                  {[]change{younger(time.Second)}, "unknown (clock-uncertain)"},
		"younger by the drift":            {[]change{younger(time.Hour), drift(time.Hour)}, "unknown (clock-uncertain)"},
		"younger than any drift":          {[]change{younger(62 * time.Minute), drift(time.Hour)}, "dead (pid-reused)"},
		"/proc mounted again":             {[]change{younger(1000 * time.Hour), drift(-2 * time.Minute)}, "unknown (clock-uncertain)"},
		"younger, but pinned":             {[]change{younger(time.Hour), process(func(p *Process) { p.Pinned = true })}, "unknown (clock-uncertain)"},
		"written since the last step":     {[]change{younger(3 * time.Second), drift(time.Hour), func(_ *Record, f *Facts) { f.Clock.Steady = noon.Add(-1) }}, "dead (pid-reused)"},
		"younger, but lstart agrees":      {[]change{younger(time.Hour), mac, func(r *Record, _ *Facts) { r.Lstart = noon.Add(-150 * time.Minute) }}, "alive (unconfirmed)"},
		"older than its record":           {nil, "alive (unconfirmed)"},

		"witnessed":                  {[]change{exposed, witnessed, mayWrite}, "alive (unconfirmed)"},
		"not witnessed":              {[]change{exposed, mayWrite}, "unknown (other-namespace)"},
		"witnessed, another user's":  {[]change{exposed, witnessed}, "unknown (other-namespace)"},
		"witnessed, but younger":     {[]change{exposed, witnessed, mayWrite, younger(time.Second)}, "unknown (other-namespace)"},
		"witnessed, another start":   {[]change{exposed, witnessed, mayWrite, exact, otherStart}, "unknown (other-namespace)"},
		"witnessed, one pid of two":  {[]change{exposed, witnessed, mayWrite, second}, "unknown (other-namespace)"},
		"witnessed beside a sibling": {[]change{exposed, witnessed, mayWrite, sibling}, "unknown (other-namespace)"},
		"witnessed, noted elsewhere": {[]change{exposed, witnessed, mayWrite, noted(900, Note{})}, "unknown (other-namespace)"},
		"vouched":                    {[]change{gone, exposed, vouched}, "dead (owner-missing)"},
		"vouched beside a sibling":   {[]change{gone, exposed, vouched, sibling}, "unknown (other-namespace)"},
		"confirmed beside a sibling": {[]change{exact, exposed, sibling}, "alive (confirmed)"},
		"lock free beside a sibling": {[]change{gone, exposed, sibling, lock(Free)}, "dead (lock-released)"},

		"noted here":                      {[]change{exposed, sibling, noted(500, Note{Here: true})}, "alive (unconfirmed)"},
		"noted here, missing":             {[]change{gone, exposed, sibling, noted(500, Note{Here: true})}, "dead (owner-missing)"},
		"noted here, another start":       {[]change{exposed, noted(900, Note{Here: true})}, "dead (pid-reused)"},
		"noted here, shifted":             {[]change{noted(900, Note{Here: true, Shift: 4 * time.Second})}, "alive (unconfirmed)"},
		"noted here, hidden":              {[]change{hide, noted(900, Note{Here: true})}, "unknown (hidden)"},
		"noted, however young":            {[]change{younger(time.Hour), noted(500, Note{Here: true})}, "alive (unconfirmed)"},
		"noted, whatever the drift":       {[]change{younger(time.Hour), drift(18 * time.Hour), noted(900, Note{})}, "dead (pid-reused)"},
		"noted elsewhere, missing":        {[]change{gone, exposed, noted(900, Note{})}, "unknown (other-namespace)"},
		"noted, and its start recurs":     {[]change{exact, exposed, noted(500, Note{Rebooted: true})}, "dead (rebooted)"},
		"noted before a boot, lock held":  {[]change{lock(Held), noted(500, Note{Rebooted: true})}, "alive (lock-held)"},
		"container ended":                 {[]change{gone, exposed, otherHost, sibling, noted(900, Note{Ended: true})}, "dead (container-ended)"},
		"container ended, number reused":  {[]change{exposed, noted(900, Note{Here: true, Ended: true})}, "dead (container-ended)"},
		"container ended, pid reused":     {[]change{exposed, younger(time.Second), noted(900, Note{Ended: true})}, "dead (container-ended)"},
		"container ended, older process":  {[]change{noted(900, Note{Ended: true})}, "alive (unconfirmed)"},
		"container ended, owner in sight": {[]change{younger(time.Hour), noted(500, Note{Ended: true})}, "alive (unconfirmed)"},
		"container ended, hidden":         {[]change{hide, exposed, noted(900, Note{Ended: true})}, "unknown (other-namespace)"},
		"emptied by a power cut":          {[]change{gone, func(r *Record, f *Facts) { r.Problem, f.Content = "empty", LostInCrash }}, "dead (rebooted)"},
		"a system's init":                 {[]change{systemInit}, "dead (pid-reused)"},
		"a system's init, confirmed":      {[]change{systemInit, exact}, "alive (confirmed)"},

		"one of two is disproved": {[]change{younger(time.Hour), func(_ *Record, f *Facts) {
			f.Processes = append(f.Processes, Process{PID: 42, Outer: 77, Started: noon})
		}}, "alive (unconfirmed)"},
	} {
		r := Record{Owner: Owner{PID: 42}, Written: noon}
		f := Facts{
			Site:      Site{OS: "linux", Host: "box", Boot: "now", Namespace: "pid:[1]"},
			Clock:     Clock{DriftKnown: true},
			Processes: []Process{{PID: 42, Outer: 42, Start: 500, Started: noon.Add(-time.Minute)}},
		}
		for _, change := range c.changes {
			change(&r, &f)
		}
		if got := Judge(r, f).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

type change = func(*Record, *Facts)
