/* `host FILE sandbox|open SIZE`: the twin of host.rs, for `bench/run`. */

#include <stdio.h>
#include <string.h>

#include "nyash.h"

static bool give_size(const NySession *session, void *size, const NyValue *args, NyValue *result) {
    (void)session, (void)args;
    *result = (NyValue){.tag = NY_TAG_STRING, .bytes = {size, strlen(size)}};
    return true;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: host FILE sandbox|open SIZE\n", stderr);
        return 2;
    }
    NyRuntimeOptions options = {.sandbox = strcmp(argv[2], "sandbox") == 0};
    NyFunction size = {.name = "benchmarkSize", .callback = give_size, .data = argv[3], .result = NY_TAG_STRING};
    NyLimits limits = {.timeout_ms = 600000, .max_memory = (size_t)4 << 30};
    NyRuntime *runtime;
    NySession *session;
    char *error;
    if (ny_runtime_new_with_functions(argv[1], NULL, &options, &size, 1, &runtime, &error) != NY_STATUS_OK ||
        ny_session_new(runtime, &limits, &session, &error) != NY_STATUS_OK) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    if (ny_session_run(session) != NY_STATUS_OK || ny_session_end(session) != NY_STATUS_OK) {
        fprintf(stderr, "%s\n", ny_session_error(session));
        return 1;
    }
    NyBytes output = ny_session_take_output(session, false);
    fwrite(output.data, 1, output.size, stdout);
    ny_session_free(session);
    ny_runtime_free(runtime);
    return 0;
}
