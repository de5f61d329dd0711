"""The files that `tailwatch annotate` prints, compiled and run, and read back."""

import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from support.result_files import assert_has, values
from tailwatch_cli.main import app

ODD = 'say "hi" \\ é'
C_MAIN = r"""
#include "tailwatch_perf.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
void *work(void *);
int main(int count, char **arguments) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  TW_PERF_OPERATION(op);
  usleep(20000);
  TW_PERF_RECORD(op, "nap", "say \"hi\"\n\\ é");
#ifdef TAILWATCH_PERF
  for (int ns = 1000; ns <= 3000; ns += 1000) tw_perf_record(ns, "known", "");
  for (int i = 0; i < 600; i++) {
    char name[16];
    snprintf(name, sizeof name, "%d", i);
    tw_perf_record(5, "many", name);
  }
#endif
  if (count > 1 && arguments[1][0] == 't') {
    TW_PERF_DUMP();
    return 0;
  }
  if (!fork()) {
    work(NULL);
    TW_PERF_DUMP_JSON();
    return 0;
  }
  wait(NULL);
  TW_PERF_DUMP_ON_SIGTERM();
  fputs("ready\n", stderr);
  for (;;) pause();
}
"""
C_WORK = """
#include "tailwatch_perf.h"
void *work(void *nothing) {
  for (int i = 0; i < 5000; i++) { TW_PERF_SCOPE("loop", "turn"); }
  return nothing;
}
"""
PYTHON = r"""
import asyncio, os, signal, sys, threading
import tailwatch_perf as perf

@perf.timed("loop", "turn")
def turn(): pass

def work():
    for _ in range(5000): turn()

@perf.timed("nap", 'say "hi"\n\\ é')
async def nap(): await asyncio.sleep(0.021)

threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
asyncio.run(nap())
for ns in (1000, 2000, 3000): perf.record(ns, "known")
for i in range(600): perf.record(5, "many", str(i))
if sys.argv[1] == "table":
    sys.exit(perf.dump(table=True))
perf.dump_at_exit()
if not os.fork():
    sys.exit(work())
os.wait()
print("ready", file=sys.stderr, flush=True)
while True: threading.Event().wait(0.05)
"""


def printed(language):
    return CliRunner().invoke(app, ["annotate", language]).stdout


def compiled(folder, language, *flags):
    files = {"tailwatch_perf.h": printed(language), "main.c": C_MAIN, "work.c": C_WORK}
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    strict = ["-O2", "-Wall", "-Wextra", "-Werror", "-pthread", *flags]
    compiler = {"c": "cc", "c++": "c++"}[language]
    subprocess.run([compiler, *strict, "-x", language, "main.c", "work.c"], cwd=folder, check=True)
    return [folder / "a.out"]


@pytest.fixture(scope="module", params=["c", "c++", "python"])
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotated")
    if request.param != "python":
        return compiled(folder, request.param, "-DTAILWATCH_PERF")
    (folder / "tailwatch_perf.py").write_text(printed("python"))
    (folder / "main.py").write_text(PYTHON, encoding="utf-8")
    return [sys.executable, "-S", folder / "main.py"]


def check(found, turns):
    assert found["loop/turn"]["calls"] == turns
    assert found[f"nap/{ODD}"]["time"] >= 20e6
    assert_has(found["known"], time=2000, calls=3, min=1000, max=3000, stddev=1000)
    assert (len(found), found["(other)"]["calls"]) == (513, 600 - 509)


def test_the_table_counts_every_threads_calls(program):
    done = subprocess.run([*program, "table"], capture_output=True, check=True, timeout=120)
    check(values(done.stdout), turns=20_000)


def test_sigterm_prints_json_in_which_a_child_counts_only_its_own_calls(program, tmp_path):
    with (
        (tmp_path / "log").open("ab") as log,
        subprocess.Popen([*program, "json"], stdout=log, stderr=subprocess.PIPE) as process,
    ):
        try:
            assert b"ready\n" in process.stderr
            process.terminate()
            assert process.wait(60) in (-signal.SIGTERM, 128 + signal.SIGTERM)
        finally:
            process.kill()
    check(values((tmp_path / "log").read_bytes()), turns=25_000)


def test_without_its_flag_the_header_leaves_nothing_in_the_program(tmp_path):
    (program,) = compiled(tmp_path, "c")
    assert subprocess.check_output([program, "table"], timeout=120) == b""
    assert b"tw_perf" not in program.read_bytes()
