/* One client: its requests go into a stream, and the stream's results come back as answers.
 *
 * Each stage is bounded and stops the one before it, so a client that reads nothing soon has
 * nothing read from it either.
 */
#pragma once

#include <poll.h>

#include "tools/daemon/service.h"

enum { FM_WATCH_SOCKET, FM_WATCH_STREAM, FM_WATCHES_PER_CONNECTION };

struct fm_connection;

/* Takes over the socket. A peer that may not use the daemon gets a connection that only says so.
 * NULL when memory runs out. */
struct fm_connection *fm_connection_open(struct fm_service *service, int socket);
void fm_connection_close(struct fm_connection *connection);

/* Says what to poll, and returns the instant at which a turn is due even if nothing happens. */
uint64_t fm_connection_watch(struct fm_connection *connection,
			     struct pollfd watches[FM_WATCHES_PER_CONNECTION]);

/* Does a bounded amount of work, if there is any. False when the connection is over. */
bool fm_connection_take_turn(struct fm_connection *connection,
			     const struct pollfd watches[FM_WATCHES_PER_CONNECTION], uint64_t now);

/* Accepts no request beyond those that the client has sent by now. */
void fm_connection_wind_down(struct fm_connection *connection);
