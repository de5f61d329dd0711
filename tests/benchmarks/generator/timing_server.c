// timing_server [RATE]
//
// Spins on a free loopback port, which it prints, and answers each read with one reply. When its
// standard input closes it prints what it saw. Given a rate, that includes the medians of how long
// it held a request and of how far the gap between two was from 1/RATE, by the kernel's timestamps.
#define _GNU_SOURCE
#include "timing.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static const char reply[] =
    "HTTP/1.1 200 OK\r\nServer: timing\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\n"
    "aaaaaaaaaa";

static struct histogram held, gap_error;
static long gap, requests, previous;

static void answer(int client) {
    char request[2048];
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof(struct timespec))]; } control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){request, sizeof request}, .msg_iovlen = 1,
        .msg_control = &control, .msg_controllen = sizeof control,
    };
    if ((gap ? recvmsg(client, &message, 0) : recv(client, request, sizeof request, 0)) <= 0) {
        close(client);
        return;
    }
    long answered = gap ? wall_clock() : 0;
    send(client, reply, sizeof reply - 1, MSG_NOSIGNAL);
    requests++;
    if (control.header.cmsg_type != SCM_TIMESTAMPNS) return;
    struct timespec stamp;
    memcpy(&stamp, CMSG_DATA(&control.header), sizeof stamp);
    long arrived = nanoseconds(stamp);
    add(&held, answered - arrived);
    if (previous) add(&gap_error, arrived - previous - gap);
    previous = arrived;
}

static void follow(int poller, int fd) {
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest));
}

int main(int argc, char **argv) {
    gap = argc > 1 ? 1e9 / atof(argv[1]) : 0;
    struct sockaddr_in address;
    int door = tcp_socket(&address, 0), poller = epoll_create1(0);
    CHECK(setsockopt(door, SOL_SOCKET, SO_TIMESTAMPNS, &(int){gap > 0}, sizeof(int)));
    CHECK(bind(door, (struct sockaddr *)&address, sizeof address));
    CHECK(listen(door, SOMAXCONN));
    CHECK(getsockname(door, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    follow(poller, door);
    follow(poller, STDIN_FILENO);
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));

    for (struct epoll_event ready[128];;) {
        for (int count = epoll_wait(poller, ready, 128, 0), next = 0; next < count; next++) {
            int fd = ready[next].data.fd;
            if (fd == STDIN_FILENO) {
                printf("{\"requests\": %ld, \"held_ns\": %ld, \"gap_error_ns\": %ld}\n", requests,
                       median(&held), median(&gap_error));
                return 0;
            }
            if (fd == door) follow(poller, accept(door, NULL, NULL));
            else answer(fd);
        }
    }
}
