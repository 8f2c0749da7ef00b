/* The listening socket, made here or handed over by a service manager. Errors are printed. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct fm_listener {
	int descriptor;   /* never blocks; -1 when closed */
	const char *path; /* NULL when the socket is the service manager's, or removed */
	struct stat identity;
};

/* Whether a service manager passed sockets to this process, as in sd_listen_fds(3). */
bool fm_listener_is_inherited(void);
bool fm_listener_inherit(struct fm_listener *listener);

/* Replaces a stale socket, and nothing else. The group may be FM_NO_GROUP. */
bool fm_listener_create(struct fm_listener *listener, const char *path, gid_t group);

/* Frees the path for another daemon. Those who have connected can still be accepted. */
void fm_listener_withdraw(struct fm_listener *listener);
void fm_listener_close(struct fm_listener *listener);
