/* `env.run` in a host that ignores SIGCHLD, blocks SIGTERM, would die of SIGPIPE, and must not be forked. */

#define _POSIX_C_SOURCE 200809L

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "nyash.h"

static const char SOURCE[] =
    "env.set('PATH', '/usr/bin:/bin')\n"
    "print(env.run('sh', ['-c', 'exec <&-; sleep 0.1; exit 3'], 'unread' * 100000).status)\n"
    "print(env.run('sh', ['-c', 'kill -TERM $$']).status)\n";

int main(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGCHLD, SIG_IGN);
    pthread_atfork(abort, NULL, NULL);

    NyRuntime *runtime;
    NySession *session;
    assert(ny_runtime_new("children.nyash", SOURCE, NULL, &runtime, NULL) == NY_STATUS_OK);
    assert(ny_session_new(runtime, NULL, &session, NULL) == NY_STATUS_OK);
    assert(ny_session_run(session) == NY_STATUS_OK);
    assert(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    NyBytes output = ny_session_take_output(session, false);
    fwrite(output.data, 1, output.size, stdout);
    ny_session_free(session);
    ny_runtime_free(runtime);
    return 0;
}
