/* Times parts of a C or C++ program, and prints the totals for Tailwatch.
 *
 * Build with -DTAILWATCH_PERF -pthread, with GCC or Clang. Without it the macros do nothing.
 *
 *   TW_PERF_SCOPE("router", "match");        times the rest of the block
 *   TW_PERF_OPERATION(op);                   starts a clock, and
 *   TW_PERF_RECORD(op, "cache", outcome);    records it under names that are known only later
 *   TW_PERF_DUMP();                          prints the table of Envoy's PERF_DUMP()
 *   TW_PERF_DUMP_JSON();                     prints the same as JSON, with the process's id
 *   TW_PERF_DUMP_ON_SIGTERM();               for a program with no handler; call it after any fork
 *   char *body = tw_perf_text(TW_PERF_JSON); for a reply over HTTP; free() it
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef TAILWATCH_PERF_H
#define TAILWATCH_PERF_H

#ifndef TAILWATCH_PERF

#define TW_PERF_SCOPE(category, description) ((void)0)
#define TW_PERF_OPERATION(op) ((void)0)
#define TW_PERF_RECORD(op, category, description) ((void)0)
#define TW_PERF_DUMP() ((void)0)
#define TW_PERF_DUMP_JSON() ((void)0)
#define TW_PERF_DUMP_ON_SIGTERM() ((void)0)

#else

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TW_PERF_JOIN_(a, b) a##b
#define TW_PERF_JOIN(a, b) TW_PERF_JOIN_(a, b)
#define TW_PERF_SCOPE(category, description)                      \
  struct tw_perf_scope TW_PERF_JOIN(tw_perf_scope_, __COUNTER__) \
      __attribute__((cleanup(tw_perf_leave), unused)) = {category, description, tw_perf_now()}
#define TW_PERF_OPERATION(op) uint64_t op = tw_perf_now()
#define TW_PERF_RECORD(op, category, description) \
  tw_perf_record(tw_perf_now() - (op), category, description)
#define TW_PERF_DUMP() tw_perf_dump(TW_PERF_TABLE)
#define TW_PERF_DUMP_JSON() tw_perf_dump(TW_PERF_JSON)
#define TW_PERF_DUMP_ON_SIGTERM() tw_perf_dump_on_sigterm()

/* Further names are counted together as "(other)". Longer ones are cut. */
enum { TW_PERF_MOST_NAMES = 512, TW_PERF_SLOTS = 1024, TW_PERF_NAME_BYTES = 96 };
enum tw_perf_form { TW_PERF_TABLE, TW_PERF_JSON };

struct tw_perf_entry {
  char category[TW_PERF_NAME_BYTES], description[TW_PERF_NAME_BYTES];
  unsigned long long calls, total, min, max;
  double mean, squares;
};

struct tw_perf_scope {
  const char *category, *description;
  uint64_t began;
};

/* Weak, so that all of a program's files share one of each. */
__attribute__((weak)) struct tw_perf_entry tw_perf_entries[TW_PERF_SLOTS];
__attribute__((weak)) int tw_perf_names;
__attribute__((weak)) pthread_mutex_t tw_perf_lock = PTHREAD_MUTEX_INITIALIZER;
__attribute__((weak)) pthread_once_t tw_perf_once = PTHREAD_ONCE_INIT;
__attribute__((weak)) sem_t tw_perf_stopping;

static inline uint64_t tw_perf_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline void tw_perf_hold(void) { pthread_mutex_lock(&tw_perf_lock); }
static inline void tw_perf_release(void) { pthread_mutex_unlock(&tw_perf_lock); }

/* Processes' dumps are added up, so a child must not repeat what its parent timed. */
static inline void tw_perf_start_afresh(void) {
  memset(tw_perf_entries, 0, sizeof tw_perf_entries);
  tw_perf_names = 0;
  tw_perf_release();
}

static inline void tw_perf_watch_forks(void) {
  pthread_atfork(tw_perf_hold, tw_perf_release, tw_perf_start_afresh);
}

static inline uint32_t tw_perf_hash(uint32_t hash, const char *text) {
  for (int i = 0; i < TW_PERF_NAME_BYTES - 1 && text[i]; i++)
    hash = (hash ^ (unsigned char)text[i]) * 16777619u;
  return hash;
}

/* The entry of these names, or the free one that they would get. */
static inline struct tw_perf_entry *tw_perf_find(const char *category, const char *description) {
  for (uint32_t slot = tw_perf_hash(tw_perf_hash(2166136261u, category), description);; slot++) {
    struct tw_perf_entry *entry = &tw_perf_entries[slot % TW_PERF_SLOTS];
    if (!entry->calls || (!strncmp(entry->category, category, TW_PERF_NAME_BYTES - 1) &&
                          !strncmp(entry->description, description, TW_PERF_NAME_BYTES - 1)))
      return entry;
  }
}

static inline void tw_perf_copy(char *to, const char *text) {
  for (int i = 0; i < TW_PERF_NAME_BYTES - 1 && text[i]; i++) to[i] = text[i];
}

static inline void tw_perf_record(uint64_t ns, const char *category, const char *description) {
  pthread_once(&tw_perf_once, tw_perf_watch_forks);
  tw_perf_hold();
  struct tw_perf_entry *entry = tw_perf_find(category, description);
  if (!entry->calls && tw_perf_names >= TW_PERF_MOST_NAMES)
    entry = tw_perf_find(category = "(other)", description = "");
  if (!entry->calls++) {
    tw_perf_copy(entry->category, category);
    tw_perf_copy(entry->description, description);
    entry->min = ns;
    tw_perf_names++;
  }
  double step = (double)ns - entry->mean;
  entry->mean += step / (double)entry->calls;
  entry->squares += step * ((double)ns - entry->mean);
  entry->total += ns;
  if (ns < entry->min) entry->min = ns;
  if (ns > entry->max) entry->max = ns;
  tw_perf_release();
}

static inline void tw_perf_leave(struct tw_perf_scope *scope) {
  TW_PERF_RECORD(scope->began, scope->category, scope->description);
}

/* By Newton's method, so that nobody has to link libm. */
static inline unsigned long long tw_perf_deviation(const struct tw_perf_entry *entry) {
  if (entry->calls < 2 || entry->squares <= 0) return 0;
  double variance = entry->squares / (double)(entry->calls - 1), root = variance + 1;
  for (int i = 0; i < 100; i++) root = (root + variance / root) / 2;
  return (unsigned long long)(root + 0.5);
}

static inline void tw_perf_print_name(FILE *out, const char *name, enum tw_perf_form form) {
  for (; *name; name++) {
    if (form == TW_PERF_JSON && (*name == '"' || *name == '\\')) fputc('\\', out);
    fputc((unsigned char)*name < ' ' ? ' ' : *name, out);
  }
}

/* Only whole numbers are printed, since a locale may write a decimal comma. */
static inline void tw_perf_print_json(FILE *out, const struct tw_perf_entry *entries, int count) {
  fprintf(out, "{\"perf_dump\":1,\"process\":%ld,\"annotations\":[", (long)getpid());
  for (const struct tw_perf_entry *each = entries; each < entries + count; each++) {
    fprintf(out,
            "%s{\"duration_us\":%llu.%03llu,\"calls\":%llu,\"mean_ns\":%llu,\"stddev_ns\":%llu,"
            "\"min_ns\":%llu,\"max_ns\":%llu,\"category\":\"",
            each > entries ? "," : "", each->total / 1000, each->total % 1000, each->calls,
            each->total / each->calls, tw_perf_deviation(each), each->min, each->max);
    tw_perf_print_name(out, each->category, TW_PERF_JSON);
    fputs("\",\"description\":\"", out);
    tw_perf_print_name(out, each->description, TW_PERF_JSON);
    fputs("\"}", out);
  }
  fputs("]}\n", out);
}

static inline void tw_perf_print_table(FILE *out, const struct tw_perf_entry *entries, int count) {
  int width = (int)strlen("Category");
  for (int i = 0; i < count; i++)
    if ((int)strlen(entries[i].category) > width) width = (int)strlen(entries[i].category);
  fprintf(out, "%12s  %10s  %10s  %10s  %10s  %10s  %-*s  Description\n", "Duration(us)", "# Calls",
          "Mean(ns)", "StdDev(ns)", "Min(ns)", "Max(ns)", width, "Category");
  for (const struct tw_perf_entry *each = entries; each < entries + count; each++) {
    fprintf(out, "%12llu  %10llu  %10llu  %10llu  %10llu  %10llu  ", each->total / 1000,
            each->calls, each->total / each->calls, tw_perf_deviation(each), each->min, each->max);
    tw_perf_print_name(out, each->category, TW_PERF_TABLE);
    fprintf(out, "%*s", width - (int)strlen(each->category) + 2, "");
    tw_perf_print_name(out, each->description, TW_PERF_TABLE);
    fputc('\n', out);
  }
  fputc('\n', out);
}

static inline int tw_perf_longest_first(const void *a, const void *b) {
  unsigned long long first = ((const struct tw_perf_entry *)a)->total;
  unsigned long long second = ((const struct tw_perf_entry *)b)->total;
  return (first < second) - (first > second);
}

/* NULL if there is no memory for it. */
static inline char *tw_perf_text(enum tw_perf_form form) {
  char *text = NULL;
  size_t size;
  int count = 0;
  struct tw_perf_entry *entries = (struct tw_perf_entry *)malloc(sizeof tw_perf_entries);
  FILE *out = entries ? open_memstream(&text, &size) : NULL;
  if (out) {
    tw_perf_hold();
    for (int slot = 0; slot < TW_PERF_SLOTS; slot++)
      if (tw_perf_entries[slot].calls) entries[count++] = tw_perf_entries[slot];
    tw_perf_release();
    qsort(entries, (size_t)count, sizeof *entries, tw_perf_longest_first);
    (form == TW_PERF_JSON ? tw_perf_print_json : tw_perf_print_table)(out, entries, count);
    fclose(out);
  }
  free(entries);
  return text;
}

/* In one write, so that several processes' dumps do not mingle. */
static inline void tw_perf_dump(enum tw_perf_form form) {
  char *text = tw_perf_text(form);
  fflush(stdout);
  for (const char *rest = text; rest && *rest;) {
    ssize_t written = write(STDOUT_FILENO, rest, strlen(rest));
    rest = written > 0 ? rest + written : NULL;
  }
  free(text);
}

static inline void tw_perf_on_sigterm(int number) {
  (void)number;
  sem_post(&tw_perf_stopping);
}

/* A handler may not print or take a lock, so a thread does that for it. */
static inline void *tw_perf_await_sigterm(void *unused) {
  while (sem_wait(&tw_perf_stopping)) continue;
  tw_perf_dump(TW_PERF_JSON);
  signal(SIGTERM, SIG_DFL);
  kill(getpid(), SIGTERM);
  return unused;
}

static inline void tw_perf_dump_on_sigterm(void) {
  pthread_t thread;
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_handler = tw_perf_on_sigterm;
  action.sa_flags = SA_RESTART;
  sem_init(&tw_perf_stopping, 0, 0);
  if (pthread_create(&thread, NULL, tw_perf_await_sigterm, NULL)) return;
  pthread_detach(thread);
  sigaction(SIGTERM, &action, NULL);
}

#endif
#endif
