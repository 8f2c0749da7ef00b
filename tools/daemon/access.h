/* Who may use the daemon: its own user, root, and the members of one group. */
#pragma once

#include <sys/socket.h>

#include "snippets/base/error.h"

#define FM_NO_GROUP ((gid_t) - 1)

/* Takes a name or a number. */
bool fm_find_group(const char *name, gid_t *group, struct fm_error *error);

/* Judges the credentials with which the peer connected. The socket's mode is not enough: it is
 * another's to set under socket activation, and anyone's mistake to widen. */
bool fm_admit_peer(int socket, gid_t group, struct ucred *peer, struct fm_error *error);
