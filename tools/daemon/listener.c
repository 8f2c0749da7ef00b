#include "tools/daemon/listener.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#include "snippets/base/number.h"
#include "tools/daemon/access.h"
#include "tools/daemon/protocol.h"

enum { FIRST_INHERITED = 3 };

static uint64_t environment_number(const char *name)
{
	const char *text = getenv(name);
	struct fm_error ignored;
	uint64_t number;
	return text && fm_parse_number(text, 0, INT_MAX, &number, &ignored) ? number : 0;
}

bool fm_listener_is_inherited(void)
{
	return environment_number("LISTEN_PID") == (uint64_t)getpid() &&
	       environment_number("LISTEN_FDS") > 0;
}

static bool socket_option_is(int socket, int option, int expected)
{
	int value;
	socklen_t size = sizeof value;
	return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 && value == expected;
}

bool fm_listener_inherit(struct fm_listener *listener)
{
	const int socket = FIRST_INHERITED;
	if (environment_number("LISTEN_FDS") != 1 ||
	    !socket_option_is(socket, SO_DOMAIN, AF_UNIX) ||
	    !socket_option_is(socket, SO_TYPE, SOCK_STREAM) ||
	    !socket_option_is(socket, SO_ACCEPTCONN, true))
		return fm_complain("socket activation must pass one listening Unix stream socket");
	int flags = fcntl(socket, F_GETFL);
	if (flags < 0 || fcntl(socket, F_SETFL, flags | O_NONBLOCK) < 0 ||
	    fcntl(socket, F_SETFD, FD_CLOEXEC) < 0)
		return fm_complain_errno("cannot take over the activated socket");
	*listener = (struct fm_listener){ .descriptor = socket };
	return true;
}

static bool path_names(const char *path, const struct stat *file)
{
	struct stat named;
	return lstat(path, &named) == 0 && named.st_dev == file->st_dev &&
	       named.st_ino == file->st_ino;
}

/* Without a lock, two daemons could both find the socket stale, and one remove the other's. */
static bool lock_path(const char *path, const char *lock_name, int *lock)
{
	struct stat locked;
	do {
		fm_close(lock);
		*lock = open(lock_name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (*lock < 0)
			return fm_complain_errno("%s: cannot create %s", path, lock_name);
		if (flock(*lock, LOCK_EX | LOCK_NB) < 0 || fstat(*lock, &locked) < 0)
			return errno == EWOULDBLOCK
				       ? fm_complain("%s: another daemon is already starting", path)
				       : fm_complain_errno("cannot lock %s", lock_name);
	} while (!path_names(lock_name, &locked)); /* its last holder removed it meanwhile */
	return true;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool remove_if_stale(const struct sockaddr_un *address)
{
	const char *path = address->sun_path;
	struct stat file;
	if (lstat(path, &file) < 0)
		return errno == ENOENT || fm_complain_errno("%s", path);
	if (!S_ISSOCK(file.st_mode))
		return fm_complain("%s: exists and is not a socket", path);

	FM_AUTO_CLOSE int probe = new_socket();
	if (probe < 0)
		return fm_complain_errno("cannot create a socket");
	/* EAGAIN is a live daemon's full backlog. */
	if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ||
	    errno == EAGAIN)
		return fm_complain("%s: a daemon is already listening", path);
	if (errno == ENOENT)
		return true;
	if (errno != ECONNREFUSED)
		return fm_complain_errno("%s: cannot tell whether the socket is in use", path);
	if (unlink(path) < 0)
		return fm_complain_errno("%s: cannot remove the stale socket", path);
	fm_say(0, "%s: replacing a stale socket", path);
	return true;
}

static bool start_listening(struct fm_listener *listener, const char *path,
			    const struct sockaddr_un *address, gid_t group)
{
	listener->descriptor = new_socket();
	if (listener->descriptor < 0)
		return fm_complain_errno("cannot create a socket");
	mode_t mask = umask(group == FM_NO_GROUP ? 0177 : 0117);
	int bound = bind(listener->descriptor, (const struct sockaddr *)address, sizeof *address);
	umask(mask);
	if (bound < 0 || lstat(path, &listener->identity) < 0)
		return fm_complain_errno("%s: cannot create the socket", path);
	listener->path = path;
	if (group != FM_NO_GROUP && lchown(path, (uid_t)-1, group) < 0)
		return fm_complain_errno("%s: cannot give the socket to group %u", path, group);
	return listen(listener->descriptor, SOMAXCONN) == 0 ||
	       fm_complain_errno("%s: cannot listen", path);
}

bool fm_listener_create(struct fm_listener *listener, const char *path, gid_t group)
{
	*listener = (struct fm_listener){ .descriptor = -1 };
	struct sockaddr_un address;
	if (!fm_socket_address(path, &address))
		return false;
	char lock_name[sizeof address.sun_path + sizeof ".starting"];
	(void)snprintf(lock_name, sizeof lock_name, "%s.starting", address.sun_path);
	FM_AUTO_CLOSE int lock = -1;
	if (!lock_path(path, lock_name, &lock))
		return false;

	bool listening =
		remove_if_stale(&address) && start_listening(listener, path, &address, group);
	if (!listening)
		fm_listener_close(listener);
	if (unlink(lock_name) < 0)
		fm_say(errno, "cannot remove %s", lock_name);
	return listening;
}

void fm_listener_withdraw(struct fm_listener *listener)
{
	/* Someone may have removed the socket, and started another daemon there. */
	if (listener->path && path_names(listener->path, &listener->identity) &&
	    unlink(listener->path) < 0)
		fm_say(errno, "%s: cannot remove the socket", listener->path);
	listener->path = NULL;
}

void fm_listener_close(struct fm_listener *listener)
{
	fm_listener_withdraw(listener);
	fm_close(&listener->descriptor);
}
