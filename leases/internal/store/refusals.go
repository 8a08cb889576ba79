package store

// rule names files that a dead pid does not make stale. No format or option overrides it.
type rule struct {
	// paths are patterns for the end of a path, in lower case; case is ignored. "*" and "?"
	// stay within one name. "**" is any number of names, or none.
	paths []string
	// beside, if given, makes the rule hold only in a folder that has one of these names.
	beside []string
	// reason completes "it is never removed, as ...".
	reason string
}

// GitsLock is the one reason that a person may overrule, with `leasereap free`.
const GitsLock = "git's locks name no owner"

const mysqlRestarts = "mysqld_safe restarts a crashed server only if its pid file is still there"

var rules = []rule{
	{paths: []string{"postmaster.pid"}, reason: "PostgreSQL's backends may still hold the shared memory"},
	{paths: []string{"mongod.lock", "gateway_state.json", "gateway.lifecycle.json"}, reason: "its program reads it to learn of a crash"},
	{
		paths:  []string{"mysql.pid", "mysqld.pid", "mariadb.pid", "mariadbd.pid", "run/mysql/*.pid", "run/mysqld/*.pid", "run/mariadb/*.pid"},
		reason: mysqlRestarts,
	},
	// By default the pid file is HOST.pid in the data folder.
	{paths: []string{"*.pid", "pid"}, beside: []string{"ibdata1", "aria_log_control", "mysql.ibd"}, reason: mysqlRestarts},
	{
		paths: []string{
			"gateway.lock/**",               // Hermes
			"gateway.*.lock.sqlite",         // OpenClaw
			".dolt/**",                      // Dolt
			"dolt-server.lock",              // beads
			"entire-session-locks/**",       // entire
			"app-server-daemon/*.pid.lock",  // Codex
			"app-server-daemon/daemon.lock", // Codex
			"daemon/daemon.lock",            // gastown
			"*.flock",                       // gastown
			".parentlock",                   // Firefox
			"parent.lock",                   // Firefox on Windows
			".next/**/lock",                 // Next.js
			"*-state/pid",                   // Watchman
			".gradle/**/*.lock",             // Gradle
		},
		reason: "it exists to be locked, and unlinking it would let two holders in",
	},
	{
		paths: []string{
			"entire-sessions/**",
			"*.sw?", // Vim's swap files
			"#*#",   // Emacs's auto-save files
		},
		reason: "it tracks work that is not saved yet",
	},
	{paths: []string{"daemon-workers/**"}, reason: "prime-agent recovers from crashes by it"},
	{paths: []string{".runtime/agent.lock"}, reason: "gastown's agent goes on working after that pid has exited"},
	{paths: []string{"index.lock/**", ".git/**/*.lock"}, reason: GitsLock}, // last, so that any other rule wins
}
