// What the bare client and the timing server share: a clock, and a histogram to 10 ns.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#define CHECK(call) ((call) < 0 ? (perror(#call), exit(1)) : (void)0)

// Times of a millisecond and more share the last bucket, which no median here reaches.
enum { BUCKET_NS = 10, BUCKETS = 100000 };

struct histogram {
    long total;
    unsigned buckets[BUCKETS];
};

static inline long nanoseconds(struct timespec time) {
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

// The kernel stamps packets with the wall clock.
static inline long wall_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return nanoseconds(time);
}

static inline void add(struct histogram *histogram, long ns) {
    unsigned long bucket = labs(ns) / BUCKET_NS;
    histogram->buckets[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
    histogram->total++;
}

static inline long median(const struct histogram *histogram) {
    long bucket = 0, seen = histogram->buckets[0];
    while (2 * seen < histogram->total) seen += histogram->buckets[++bucket];
    return bucket * BUCKET_NS + BUCKET_NS / 2;
}

static inline int tcp_socket(struct sockaddr_in *address, int port) {
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    return fd;
}
