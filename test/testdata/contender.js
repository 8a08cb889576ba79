// Takes, loses and retakes one lease by prime-agent's protocol, with the real
// proper-lockfile as the guard. Each round's owner is a child process, so that
// the next round can race leasereap from the very moment of the kill.
//
// usage: node contender.js LEASE ROUNDS
// Prints its counts as JSON. Fails if a lease vanishes while its owner lives,
// or if the guard cannot be had.
'use strict';

const { spawn } = require('node:child_process');
const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const lockfile = require('proper-lockfile');

const [lease, rounds] = process.argv.slice(2);
const counts = { taken: 0, tookOver: 0, guardBusy: 0 };

const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

function readIfThere(path) {
  try {
    return fs.readFileSync(path, 'utf8');
  } catch (err) {
    if (err.code === 'ENOENT' || err.code === 'ESRCH') return null;
    throw err;
  }
}

const readRecord = () => JSON.parse(readIfThere(`${lease}/owner.json`));

// fingerprint is null for a process that is gone or a zombie.
function fingerprint(pid) {
  const stat = readIfThere(`/proc/${pid}/stat`);
  if (!stat) return null;
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return 'ZX'.includes(fields[0]) ? null : `proc:${fields[19]}`;
}

// guarded gives up after about a second, as prime-agent does.
function guarded(action) {
  for (let attempt = 0; attempt < 100; attempt++) {
    let unlock;
    try {
      unlock = lockfile.lockSync(lease, { realpath: false, lockfilePath: `${lease}.guard`, stale: 5000 });
    } catch (err) {
      if (err.code !== 'ELOCKED') throw err;
      counts.guardBusy++;
      pause(10);
      continue;
    }
    try {
      return action();
    } finally {
      if (!fs.existsSync(`${lease}.guard`)) throw new Error('our guard was removed');
      unlock();
    }
  }
  throw new Error('refused: the guard stayed busy');
}

function discard() {
  const stale = `${lease}.stale-${process.pid}-${randomUUID()}`;
  fs.renameSync(lease, stale);
  fs.rmSync(stale, { recursive: true });
}

// tryAcquire returns the new lease's token, or null if a live owner holds it.
function tryAcquire(pid) {
  return guarded(() => {
    const held = readRecord();
    if (held) {
      if (fingerprint(held.pid) === held.processStartId) return null;
      discard();
      counts.tookOver++;
    }
    const token = randomUUID();
    const candidate = `${lease}.candidate-${process.pid}-${token}`;
    const record = {
      version: 1,
      token,
      pid,
      processStartId: fingerprint(pid),
      sessionPath: '/sessions/w1.jsonl',
      createdAt: new Date().toISOString(),
    };
    fs.mkdirSync(candidate, 0o700);
    fs.writeFileSync(`${candidate}/owner.json`, `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600 });
    fs.renameSync(candidate, lease);
    counts.taken++;
    return token;
  });
}

// An owner ends with its stdin, so none outlives this program.
const startOwner = () => spawn('cat', { stdio: ['pipe', 'ignore', 'inherit'] });

async function main() {
  let previous = null;
  for (let round = 0; round < Number(rounds); round++) {
    const owner = startOwner();
    const reaped = previous && once(previous.owner, 'exit');
    if (previous) lose(previous, round);

    let token;
    while (!(token = tryAcquire(owner.pid))) pause(0.1);
    for (let look = 0; look < 10; look++) {
      check(token);
      pause(0.2);
    }
    previous = { owner, token };
    await reaped;
  }
  lose(previous, 1);
  console.log(JSON.stringify(counts));
}

function check(token) {
  if (readRecord()?.token !== token) throw new Error("a live owner's lease was removed");
}

// lose ends a hold, now and then by a release, and varies leasereap's head start.
function lose({ owner, token }, round) {
  check(token);
  if (round % 7 === 0) guarded(discard);
  owner.kill('SIGKILL');
  pause((round % 20) ** 2 * 0.03);
}

main();
