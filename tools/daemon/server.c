#include "tools/daemon/server.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "tools/daemon/answer.h"
#include "tools/daemon/connection.h"

enum { WATCH_SIGNALS, WATCH_LISTENER, OWN_WATCHES };
enum { ACCEPTS_PER_TURN = 16 };

#define ACCEPT_PAUSE (FM_SECOND / 10)

struct server {
	struct fm_service *service;
	struct fm_listener *listener;
	int signals;
	struct fm_connection **connections; /* as many as the service has clients */
	struct pollfd *watches;             /* its own, then each connection's */
	uint64_t accept_after;
	bool starved; /* of descriptors or memory, and the log has said so */
	bool stopping;
};

static struct pollfd *watches_of(const struct server *server, size_t connection)
{
	return server->watches + OWN_WATCHES + connection * FM_WATCHES_PER_CONNECTION;
}

static bool has_vacancy(const struct server *server)
{
	return server->service->clients < server->service->max_clients;
}

/* The listener stays readable while accept fails, so polling it at once would spin. */
static bool pause_accepting(struct server *server, int cause)
{
	if (!server->starved)
		fm_say(cause, "new clients must wait");
	server->starved = true;
	server->accept_after = fm_now() + ACCEPT_PAUSE;
	return false;
}

static bool accept_client(struct server *server)
{
	if (!has_vacancy(server))
		return false;
	int socket =
		accept4(server->listener->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (socket < 0)
		return errno != EAGAIN && (errno == ECONNABORTED || pause_accepting(server, errno));
	struct fm_connection *connection = fm_connection_open(server->service, socket);
	if (!connection)
		return pause_accepting(server, ENOMEM);
	server->connections[server->service->clients - 1] = connection;
	server->starved = false;
	return true;
}

static void begin_stopping(struct server *server)
{
	server->stopping = true;
	/* A service manager keeps its socket's backlog for the next daemon. Ours would be lost. */
	if (server->listener->path) {
		fm_listener_withdraw(server->listener);
		while (accept_client(server))
			continue;
	}
	fm_listener_close(server->listener);
	for (size_t i = 0; i < server->service->clients; i++)
		fm_connection_wind_down(server->connections[i]);
	fm_say(0, "stopping once the accepted work is done");
}

static void log_status(const struct fm_service *service)
{
	struct faultmap_error error;
	struct faultmap_snapshot *snapshot = faultmap_snapshot_create(service->pool, &error);
	if (!snapshot) {
		fm_say(0, "%s", error.message);
		return;
	}
	FM_AUTO_BUFFER struct fm_buffer line = { 0 };
	fm_answer_status(&line, service, NULL, snapshot);
	faultmap_snapshot_free(snapshot);
	if (line.failed)
		fm_say(ENOMEM, "cannot report the status");
	else
		fm_say(0, "%.*s", (int)line.size - 1, line.data);
}

static bool handle_signal(struct server *server)
{
	struct signalfd_siginfo signal;
	if (read(server->signals, &signal, sizeof signal) < 0)
		return errno == EAGAIN || fm_complain_errno("cannot read a signal");
	if (signal.ssi_signo == SIGUSR1)
		log_status(server->service);
	else if (!server->stopping)
		begin_stopping(server);
	else if (signal.ssi_signo != SIGHUP) /* a closing terminal can send that twice */
		return fm_complain("stopped by a second signal, with work unfinished");
	return true;
}

static bool wait_for_work(struct server *server)
{
	uint64_t now = fm_now();
	bool paused = now < server->accept_after;
	uint64_t due = paused ? server->accept_after : FM_NEVER;
	server->watches[WATCH_SIGNALS] = (struct pollfd){ .fd = server->signals, .events = POLLIN };
	server->watches[WATCH_LISTENER] = (struct pollfd){
		.fd = has_vacancy(server) && !paused ? server->listener->descriptor : -1,
		.events = POLLIN,
	};
	size_t clients = server->service->clients;
	for (size_t i = 0; i < clients; i++) {
		uint64_t its_due =
			fm_connection_watch(server->connections[i], watches_of(server, i));
		due = FM_MIN(due, its_due);
	}

	struct timespec timeout = fm_timespec(due > now ? due - now : 0);
	nfds_t count = (nfds_t)(watches_of(server, clients) - server->watches);
	return ppoll(server->watches, count, due == FM_NEVER ? NULL : &timeout, NULL) >= 0 ||
	       errno == EINTR || fm_complain_errno("cannot wait for clients");
}

static void give_turns(struct server *server)
{
	uint64_t now = fm_now();
	size_t count = server->service->clients, kept = 0;
	for (size_t i = 0; i < count; i++) {
		struct fm_connection *connection = server->connections[i];
		if (fm_connection_take_turn(connection, watches_of(server, i), now))
			server->connections[kept++] = connection;
		else
			fm_connection_close(connection);
	}
}

static bool loop(struct server *server)
{
	while (!server->stopping || server->service->clients) {
		if (!wait_for_work(server))
			return false;
		give_turns(server);
		if (server->watches[WATCH_LISTENER].revents) {
			for (int i = 0; i < ACCEPTS_PER_TURN && accept_client(server); i++)
				continue;
		}
		if (server->watches[WATCH_SIGNALS].revents && !handle_signal(server))
			return false;
	}
	return true;
}

bool fm_server_run(struct fm_service *service, struct fm_listener *listener, int signals)
{
	struct server server = {
		.service = service,
		.listener = listener,
		.signals = signals,
		.connections = calloc(service->max_clients, sizeof(struct fm_connection *)),
		.watches = calloc(OWN_WATCHES + service->max_clients * FM_WATCHES_PER_CONNECTION,
				  sizeof(struct pollfd)),
	};
	bool served = server.connections && server.watches ? loop(&server) : fm_complain_memory();
	while (server.connections && service->clients)
		fm_connection_close(server.connections[service->clients - 1]);
	free(server.connections);
	free(server.watches);
	return served;
}
