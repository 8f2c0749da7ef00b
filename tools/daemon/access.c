#include "tools/daemon/access.h"

#include <grp.h>

#include "snippets/base/number.h"

bool fm_find_group(const char *name, gid_t *group, struct fm_error *error)
{
	const struct group *entry = getgrnam(name);
	uint64_t number;
	if (entry)
		*group = entry->gr_gid;
	else if (fm_parse_number(name, 0, FM_NO_GROUP - 1, &number, error))
		*group = (gid_t)number;
	else
		return fm_fail(error, "there is no group '%.64s'", name);
	return true;
}

static bool has_supplementary_group(int socket, gid_t group)
{
	/* With no room given, the call fails and tells the size, unless there are no groups. */
	gid_t none;
	socklen_t size = 0;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &none, &size) == 0 || errno != ERANGE)
		return false;
	FM_AUTO_FREE gid_t *groups = malloc(size);
	if (!groups || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof *groups; i++) {
		if (groups[i] == group)
			return true;
	}
	return false;
}

bool fm_admit_peer(int socket, gid_t group, struct ucred *peer, struct fm_error *error)
{
	socklen_t size = sizeof *peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &size) < 0)
		return fm_fail_errno(error, "cannot read the client's credentials");
	if (peer->uid == geteuid() || peer->uid == 0)
		return true;
	if (group == FM_NO_GROUP)
		return fm_fail(error,
			       "user %u may not use the daemon of user %u, which has no --group",
			       peer->uid, geteuid());
	return peer->gid == group || has_supplementary_group(socket, group) ||
	       fm_fail(error, "user %u is not in the daemon's group %u", peer->uid, group);
}
