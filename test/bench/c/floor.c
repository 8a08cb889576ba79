// floor DIR [look]: the least that frees a prime-agent lease when its owner exits.
// It judges nothing, keeps no journal and writes no event. With "look" it also
// reads each owner's /proc/PID/stat, as any check for a reused pid has to.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct lease {
	char name[80], record[512];
	int length, pidfd;
};

static int epoll, look;

static int load(const char *name, char *record)
{
	char path[128];
	stpcpy(stpcpy(path, name), "/owner.json");
	int fd = open(path, O_RDONLY), n = read(fd, record, 511);
	close(fd);
	return n;
}

static void pin(const char *name)
{
	size_t n = strlen(name);
	if (n < 5 || n >= 80 || strcmp(name + n - 5, ".lock"))
		return;
	struct lease *l = calloc(1, sizeof *l);
	strcpy(l->name, name);
	l->length = load(name, l->record);
	int pid = atoi(strstr(l->record, "\"pid\":") + 6);
	l->pidfd = syscall(SYS_pidfd_open, pid, 0);
	if (look) {
		char text[1024];
		sprintf(text, "/proc/%d/stat", pid);
		int fd = open(text, O_RDONLY);
		if (read(fd, text, sizeof text) < 0 || close(fd))
			exit(1);
	}
	epoll_ctl(epoll, EPOLL_CTL_ADD, l->pidfd, &(struct epoll_event){EPOLLIN, {l}});
}

static void reclaim(struct lease *l)
{
	char guard[96], record[512];
	stpcpy(stpcpy(guard, l->name), ".guard");
	if (mkdir(guard, 0700) == 0) {
		if (load(l->name, record) == l->length && !memcmp(record, l->record, l->length))
			rename(l->name, ".tombstone");
		rmdir(guard);
		unlink(".tombstone/owner.json");
		rmdir(".tombstone");
	}
	close(l->pidfd);
	free(l);
}

int main(int argc, char **argv)
{
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	look = argc > 2;
	if (argc < 2 || chdir(argv[1]) || setrlimit(RLIMIT_NOFILE, &limit))
		return 2;
	int inotify = inotify_init();
	inotify_add_watch(inotify, ".", IN_MOVED_TO);
	epoll = epoll_create1(0);
	epoll_ctl(epoll, EPOLL_CTL_ADD, inotify, &(struct epoll_event){EPOLLIN, {NULL}});

	DIR *dir = opendir(".");
	for (struct dirent *entry; (entry = readdir(dir));)
		pin(entry->d_name);
	puts("watch-started");
	fflush(stdout);

	for (;;) {
		struct epoll_event ready[64];
		for (int i = 0, n = epoll_wait(epoll, ready, 64, -1); i < n; i++) {
			if (ready[i].data.ptr) {
				reclaim(ready[i].data.ptr);
				continue;
			}
			char events[8192] __attribute__((aligned(8)));
			for (char *at = events, *end = at + read(inotify, at, sizeof events); at < end;) {
				struct inotify_event *event = (void *)at;
				if (event->len)
					pin(event->name);
				at += sizeof *event + event->len;
			}
		}
	}
}
