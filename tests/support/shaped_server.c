// An HTTP/1.1 server that parses every part of a request, and in which a costly input can be
// planted. Each knob is a macro that planted.h may define.
#define _GNU_SOURCE
#include "planted.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef SUM_AGAIN // The limit on headers' size is checked by adding them all up for each new one.
#define SUM_AGAIN 0
#endif
#ifndef COPY_AGAIN // The body so far is copied for each new chunk.
#define COPY_AGAIN 0
#endif
#ifndef MAX_HEADERS // More get a 431.
#define MAX_HEADERS 10000
#endif
#ifndef CRASH_ABOVE_HEADERS
#define CRASH_ABOVE_HEADERS MAX_HEADERS
#endif

enum { MAX_BYTES = 1 << 20 };

struct request {
  FILE *in;
  char *line;
  size_t room;
  // Volatile, so that the compiler does not mend what is planted.
  volatile size_t sizes[MAX_HEADERS];
  volatile char body[MAX_BYTES];
};

static ssize_t next_line(struct request *r) { return getline(&r->line, &r->room, r->in); }

// These return a status, or 0 once the connection has ended.
static int read_chunks(struct request *r) {
  for (size_t total = 0, size = 1; size; total += size) {
    if (next_line(r) <= 0) return 0;
    size = strtoul(r->line, NULL, 16);
    if (size > MAX_BYTES - total) return 413;
    if (COPY_AGAIN)
      for (size_t i = 0; i < total; i++) r->body[i] = r->body[i];
    if (fread((char *)r->body + total, 1, size, r->in) != size || next_line(r) != 2) return 0;
  }
  return 200;
}

static int read_request(struct request *r) {
  size_t count = 0, total = 0;
  int chunked = 0;
  if (next_line(r) <= 0) return 0;
  for (ssize_t length; (length = next_line(r)) != 2;) {
    if (length <= 0) return 0;
    if (count == MAX_HEADERS) return 431;
    if (count == CRASH_ABOVE_HEADERS) abort();
    chunked |= !strcasecmp(r->line, "transfer-encoding: chunked\r\n");
    r->sizes[count++] = length;
    if (SUM_AGAIN) {
      total = 0;
      for (size_t i = 0; i < count; i++) total += r->sizes[i];
    } else {
      total += length;
    }
    if (total > MAX_BYTES) return 431;
  }
  return chunked ? read_chunks(r) : 200;
}

static void *serve(void *connection) {
  int fd = (int)(long)connection, status = 200;
  struct request *r = calloc(1, sizeof *r);
  r->in = fdopen(fd, "r");
  while (status == 200 && (status = read_request(r))) {
    char reply[64];
    int length = sprintf(reply, "HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n", status);
    send(fd, reply, length, MSG_NOSIGNAL);
  }
  fclose(r->in);
  free(r->line);
  free(r);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {0}, {0}};
  inet_pton(AF_INET, getenv("HOST"), &address.sin_addr);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (bind(listener, (void *)&address, sizeof address) || listen(listener, 128)) {
    perror("listen");
    return 1;
  }
  for (;;) {
    pthread_t thread;
    long fd = accept(listener, NULL, NULL);
    if (fd >= 0 && !pthread_create(&thread, NULL, serve, (void *)fd)) pthread_detach(thread);
  }
}
