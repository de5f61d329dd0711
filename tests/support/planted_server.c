// A small HTTP/1.1 server in which a change of known kind and size can be planted.
// Each knob is a macro that planted.h may define.
#define _GNU_SOURCE
#include "planted.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK // Steps of dependent arithmetic in each request.
#define WORK 20000
#endif
#ifndef WAIT_US // A sleep in each request.
#define WAIT_US 0
#endif
#ifndef STALL_MS // A stall in one request of every STALL_EVERY.
#define STALL_MS 0
#endif
#ifndef STALL_EVERY
#define STALL_EVERY 500
#endif
#ifndef BACKGROUND_PERCENT // A thread that uses this much of a core.
#define BACKGROUND_PERCENT 0
#endif
#ifndef WORKING_SET_KB // Memory that each request reads at random.
#define WORKING_SET_KB 0
#endif
#ifndef AFTER_REPLY_US // Work that delays no reply until requests queue behind it.
#define AFTER_REPLY_US 0
#endif
#ifndef LEAK_BYTES
#define LEAK_BYTES 0
#endif
#ifndef LEAK_REQUESTS // If set, the leak ends after this many requests, as a cache does when full.
#define LEAK_REQUESTS 0
#endif
#ifndef COLD_US // A sleep in the first request, which is 2% shorter in each one after it.
#define COLD_US 0
#endif
#ifndef SLOWING_US // A sleep that is this much longer in each request.
#define SLOWING_US 0
#endif
#ifndef LIMIT_RPS // A token bucket with this rate, which holds ten requests.
#define LIMIT_RPS 0
#endif
#ifndef IDLE_WORKERS // Forked copies, which share the working set.
#define IDLE_WORKERS 0
#endif
#ifndef CONNECTION_BYTES // Memory that each connection holds until it closes.
#define CONNECTION_BYTES 0
#endif
#ifndef HANDSHAKE_US // If set, $PORT_TLS takes TLS handshakes that wait this long. Needs -lssl.
#define HANDSHAKE_US 0
#endif
#ifndef HANDSHAKES_BLOCK // They run in the loop that serves requests, not in their own thread.
#define HANDSHAKES_BLOCK 0
#endif
#ifndef STATUS
#define STATUS 200
#endif
#ifndef CRASH_AFTER
#define CRASH_AFTER -1
#endif
#ifndef HANG_AFTER
#define HANG_AFTER -1
#endif
#ifndef PADDING // Bytes of code that never runs, which move the code after it.
#define PADDING 1
#endif

#define QUOTE(x) #x
#define TEXT(x) QUOTE(x)

enum { MAX_FDS = 4096, READS_PER_REQUEST = 2000, CACHE_LINE = 64 };
static const char REPLY[] = "HTTP/1.1 " TEXT(STATUS) " OK\r\nContent-Length: 2\r\n\r\nok";

// Volatile, so that a knob changes a number and not the machine code.
static volatile long work = WORK;
static volatile uint64_t sink;
static char *volatile leaked;
static unsigned char *working_set;
static char *volatile held[MAX_FDS];

void unused(void) { __asm__ volatile(".skip " TEXT(PADDING)); }

static int64_t now_us(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static void spin(int64_t us) {
  for (int64_t end = now_us() + us; now_us() < end;) {}
}

__attribute__((noinline)) static void compute(void) {
  uint64_t x = sink | 1;
  for (long i = work; i > 0; i--) x = x * 6364136223846793005u + (x >> 29);
  sink = x;
}

static void read_working_set(size_t lines) {
  uint64_t x = sink;
  for (int i = 0; i < READS_PER_REQUEST; i++)
    x = x * 6364136223846793005u + 1 + working_set[(x >> 33) % lines * CACHE_LINE];
  sink = x;
}

static void *background(void *nothing) {
  for (;;) {
    spin(100 * BACKGROUND_PERCENT);
    usleep(100 * (100 - BACKGROUND_PERCENT));
  }
  return nothing;
}

static void take_a_token(int64_t interval_us) {
  static int64_t next;
  int64_t now = now_us(), earliest = now - 10 * interval_us;
  next = (next > earliest ? next : earliest) + interval_us;
  if (next > now) usleep(next - now);
}

static void answer(int fd) {
  static long served;
  static double cold_us = COLD_US;
  if (served == CRASH_AFTER) {
    fputs("planted crash\n", stderr);
    abort();
  }
  while (served == HANG_AFTER) pause();
  served++;
  compute();
  if (WAIT_US) usleep(WAIT_US);
  if (COLD_US && (cold_us *= 0.98) > 50) usleep(cold_us);
  if (SLOWING_US) usleep(SLOWING_US * served);
  if (LIMIT_RPS) take_a_token(1000000 / (LIMIT_RPS ?: 1));
  if (STALL_MS && served % STALL_EVERY == 0) usleep(1000 * STALL_MS);
  if (working_set) read_working_set(WORKING_SET_KB * 1024 / CACHE_LINE);
  if (LEAK_BYTES && (!LEAK_REQUESTS || served <= LEAK_REQUESTS))
    leaked = memset(malloc(LEAK_BYTES + 1), 1, LEAK_BYTES + 1);
  send(fd, REPLY, sizeof REPLY - 1, MSG_NOSIGNAL);
  if (AFTER_REPLY_US) spin(AFTER_REPLY_US);
}

// Answers once for each blank line. *newlines carries a partial one between reads.
static void serve(int fd, int *newlines) {
  char bytes[8192];
  ssize_t length = recv(fd, bytes, sizeof bytes, 0);
  if (length <= 0) close(fd);
  if (length <= 0 && CONNECTION_BYTES) free(held[fd]);
  for (ssize_t i = 0; i < length; i++) {
    if (bytes[i] != '\r') *newlines = bytes[i] == '\n' ? *newlines + 1 : 0;
    if (*newlines == 2) {
      *newlines = 0;
      answer(fd);
    }
  }
}

static int listen_on(const char *port) {
  int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {AF_INET, htons(atoi(port)), {0}, {0}};
  inet_pton(AF_INET, getenv("HOST"), &address.sin_addr);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (bind(listener, (void *)&address, sizeof address) || listen(listener, 1024)) {
    perror("listen");
    exit(1);
  }
  return listener;
}

#if HANDSHAKE_US
#include <openssl/ssl.h>
#include <signal.h>

static SSL_CTX *tls;
static int tls_listener;

static void shake_hands(void) {
  int fd = accept(tls_listener, NULL, NULL);
  SSL *session = SSL_new(tls);
  SSL_set_fd(session, fd);
  usleep(HANDSHAKE_US);
  if (SSL_accept(session) == 1) SSL_shutdown(session);
  SSL_free(session);
  close(fd);
}

static void *keep_shaking_hands(void *nothing) {
  for (;;) shake_hands();
  return nothing;
}

static void start_tls(int poller) {
  signal(SIGPIPE, SIG_IGN);
  tls = SSL_CTX_new(TLS_server_method());
  SSL_CTX_use_certificate_chain_file(tls, getenv("TLS_CERT"));
  SSL_CTX_use_PrivateKey_file(tls, getenv("TLS_KEY"), SSL_FILETYPE_PEM);
  tls_listener = listen_on(getenv("PORT_TLS"));
  struct epoll_event event = {EPOLLIN, {.fd = tls_listener}};
  pthread_t thread;
  if (HANDSHAKES_BLOCK) epoll_ctl(poller, EPOLL_CTL_ADD, tls_listener, &event);
  else pthread_create(&thread, NULL, keep_shaking_hands, NULL);
}
#endif

int main(int argc, char **argv) {
  static int newlines[MAX_FDS];
  if (argc != 2) return 2;
  prctl(PR_SET_TIMERSLACK, 1);
  size_t set_bytes = WORKING_SET_KB * 1024;
  if (set_bytes) working_set = memset(malloc(set_bytes), 1, set_bytes);
  for (int i = 0; i < IDLE_WORKERS; i++)
    if (fork() == 0) return pause();
  pthread_t thread;
  if (BACKGROUND_PERCENT) pthread_create(&thread, NULL, background, NULL);

  int poller = epoll_create1(0);
#if HANDSHAKE_US
  start_tls(poller);
#endif
  int listener = listen_on(argv[1]);
  epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN, {.fd = listener}});
  for (;;) {
    struct epoll_event events[64];
    for (int i = 0, ready = epoll_wait(poller, events, 64, -1); i < ready; i++) {
      int fd = events[i].data.fd;
#if HANDSHAKE_US
      if (fd == tls_listener) {
        shake_hands();
        continue;
      }
#endif
      if (fd != listener) {
        serve(fd, &newlines[fd]);
      } else if ((fd = accept(listener, NULL, NULL)) >= MAX_FDS) {
        close(fd);
      } else if (fd >= 0) {
        newlines[fd] = 0;
        if (CONNECTION_BYTES)
          held[fd] = memset(malloc(CONNECTION_BYTES + 1), 1, CONNECTION_BYTES + 1);
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
      }
    }
  }
}
