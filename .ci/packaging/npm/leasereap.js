#!/usr/bin/env node
// Starts this platform's binary. acquire knows this script by its name, and never
// takes it for an owner: see cmd/leasereap/internal/ancestry.
'use strict';

const { spawn } = require('node:child_process');
const fs = require('node:fs');
const { signals } = require('node:os').constants;

const windows = process.platform === 'win32';
// The binary does not pass these on either, or Node cannot catch them safely.
const notRelayed = /^SIG(KILL|STOP|CHLD|PIPE|IO|POLL|URG|PROF|TSTP|TTIN|TTOU|CONT|XCPU|XFSZ|ILL|BUS|FPE|SEGV|IOT)$/;

function fail(code, message) {
  console.error(`leasereap: ${message}`);
  process.exit(code);
}

function findBinary() {
  const name = `@leasereap/${process.platform}-${process.arch}`;
  if (!require('./package.json').optionalDependencies[name]) {
    fail(127, `there is no binary for ${process.platform}-${process.arch}`);
  }
  try {
    return require.resolve(`${name}/leasereap${windows ? '.exe' : ''}`);
  } catch {
    fail(127, `the package ${name}, which has the binary, is missing: install it, or install leasereap with its optional dependencies`);
  }
}

// Returns a function that calls back unless a signal went to our whole process group,
// as Ctrl-C does: the binary has had that one already. Such a signal ends an idle cat,
// which otherwise echoes our question.
function listenToGroup() {
  const questions = [];
  let cat;
  function start() {
    cat = spawn('cat', { stdio: ['pipe', 'pipe', 'ignore'] });
    cat.on('error', () => {});
    cat.stdin?.on('error', () => {});
    cat.stdout?.on('data', (echoes) => echoes.forEach(() => questions.shift()?.relay()));
    cat.on('exit', (_, signal) => {
      endedBy = { signal, at: Date.now() };
      const waiting = questions.splice(0);
      start();
      waiting.forEach(ask);
    });
  }
  // We may learn of cat's end before our own copy of the signal, or after it.
  let endedBy;
  function ask(question) {
    if (endedBy?.signal === question.signal && Date.now() - endedBy.at < 1000) {
      endedBy = undefined;
    } else if (cat.pid === undefined) {
      question.relay();
    } else {
      questions.push(question);
      cat.stdin.write('?');
    }
  }
  start();
  return (signal, relay) => ask({ signal, relay });
}

function runAsChild(binary, args) {
  let child;
  if (windows) {
    // The console sends these to the binary too.
    for (const signal of ['SIGINT', 'SIGBREAK']) process.on(signal, () => {});
  } else {
    const unlessSentToGroup = listenToGroup();
    for (const signal of Object.keys(signals).filter((name) => !notRelayed.test(name))) {
      process.on(signal, () => unlessSentToGroup(signal, () => child.kill(signal)));
    }
  }
  child = spawn(binary, args, { stdio: 'inherit' });
  child.on('error', (error) => fail(126, error.message));
  child.on('exit', (code, signal) => {
    if (!signal) process.exit(code);
    if (signal !== 'SIGKILL') {
      // Removing the last listener restores the default action, even where Node had its own.
      process.on(signal, () => {}).removeAllListeners(signal);
    }
    process.kill(process.pid, signal);
    process.exit(128 + signals[signal]); // pid 1 cannot end by a signal
  });
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  fs.accessSync(binary, fs.constants.X_OK); // Node aborts if execve fails
} catch (error) {
  fail(126, error.message);
}
if (process.execve && !windows) {
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary, args);
}
