// bare_client PORT RATE COUNT
//
// The floor for a client that times replies in user space: one connection, no parsing and no
// sleeping. Prints its median latency in nanoseconds.
#include "timing.h"

#include <errno.h>

static struct histogram latency;

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    struct sockaddr_in address;
    int server = tcp_socket(&address, atoi(argv[1]));
    CHECK(connect(server, (struct sockaddr *)&address, sizeof address));

    char request[64], reply[512];
    int length = snprintf(request, sizeof request, "GET / HTTP/1.1\r\nHost: 127.0.0.1:%s\r\n\r\n", argv[1]);
    double gap = 1e9 / atof(argv[2]);
    long count = atol(argv[3]), origin = wall_clock();
    while (latency.total < count) {
        long began = wall_clock();
        if (began - origin < latency.total * gap) continue;
        CHECK(send(server, request, length, 0));
        for (long got; (got = recv(server, reply, sizeof reply, MSG_DONTWAIT)) <= 0;)
            if (got == 0 || errno != EAGAIN) return 1;
        add(&latency, wall_clock() - began);
    }
    printf("%ld\n", median(&latency));
}
