// Linked into planted_server.c, it loads clusters.conf before the server listens.
#include "planted.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef CLUSTER_WORK // Steps of dependent arithmetic to set up each cluster.
#define CLUSTER_WORK 2500
#endif
#ifndef CLUSTER_WAIT_US // Microseconds of sleep for each cluster.
#define CLUSTER_WAIT_US 0
#endif
#ifndef SCANS_FOR_REPEATS // Each new name is compared with all before it, and not looked up.
#define SCANS_FOR_REPEATS 0
#endif

enum { MAX_CLUSTERS = 1 << 17, SLOTS = 2 * MAX_CLUSTERS, STATE_BYTES = 512 };

static char *names[MAX_CLUSTERS], *table[SLOTS];
static void *volatile state;
static volatile uint64_t seed;

static int is_repeat(char *name, int count) {
  if (SCANS_FOR_REPEATS) {
    for (int i = 0; i < count; i++)
      if (!strcmp(names[i], name)) return 1;
    return 0;
  }
  uint32_t slot = 5381;
  for (char *c = name; *c; c++) slot = slot * 16777619 ^ *c;
  for (slot %= SLOTS; table[slot]; slot = (slot + 1) % SLOTS)
    if (!strcmp(table[slot], name)) return 1;
  table[slot] = name;
  return 0;
}

__attribute__((constructor)) static void load_clusters(void) {
  FILE *file = fopen("clusters.conf", "r");
  char line[200];
  int count = 0;
  for (; count < MAX_CLUSTERS && fgets(line, sizeof line, file); count++) {
    names[count] = strdup(line);
    if (is_repeat(names[count], count)) exit(3);
    state = memset(malloc(STATE_BYTES), 1, STATE_BYTES);
    uint64_t x = seed | 1;
    for (int i = 0; i < CLUSTER_WORK; i++) x = x * 6364136223846793005u + (x >> 29);
    seed = x;
  }
  if (CLUSTER_WAIT_US) usleep(count * CLUSTER_WAIT_US);
}
