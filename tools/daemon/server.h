/* The daemon's one loop, which accepts clients and gives each its turns. Errors are printed. */
#pragma once

#include "tools/daemon/listener.h"
#include "tools/daemon/service.h"

/* Serves until a signal can be read from that signalfd, then finishes the accepted work. A second
 * signal cuts that short, which is a failure. SIGUSR1 only logs the status. */
bool fm_server_run(struct fm_service *service, struct fm_listener *listener, int signals);
