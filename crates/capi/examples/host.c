/* A host that makes a Nyash box, calls it, handles an error and a timeout, and lets the box go.
 *
 *     cargo build --release -p nyash-capi
 *     cc crates/capi/examples/host.c -Icrates/capi/include -Ltarget/release -lnyash_capi -o host
 *     LD_LIBRARY_PATH=target/release ./host */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nyash.h"

static const char SOURCE[] =
    "box Account {\n"
    "    birth(owner) { me.owner = owner; me.cents = 0 }\n"
    "    deposit(cents) {\n"
    "        if cents < 0 { throw new ErrorBox('no debts', 'ValueError') }\n"
    "        me.cents += cents\n"
    "        return me.cents\n"
    "    }\n"
    "    fini() { print(f'closing the account of {me.owner}') }\n"
    "}\n"
    "function spin() { loop { } }\n";

static NySession *session;

static void check(NyStatus status) {
    if (status != NY_STATUS_OK) {
        fprintf(stderr, "status %d: %s\n", status, ny_session_error(session));
        exit(1);
    }
}

static NyBytes one_argument(NyValue value) {
    NyBytes message;
    check(ny_tlv_encode(session, &value, 1, &message));
    return message;
}

int main(void) {
    NyRuntime *runtime;
    char *error;
    NyRuntimeOptions options = {.sandbox = true};
    NyLimits limits = {.timeout_ms = 1000, .max_memory = 64 << 20};
    if (ny_runtime_new("bank.nyash", SOURCE, &options, &runtime, &error) != NY_STATUS_OK ||
        ny_session_new(runtime, &limits, &session, &error) != NY_STATUS_OK) {
        fprintf(stderr, "%s\n", error);
        ny_string_free(error);
        return 1;
    }

    uint32_t account_type, deposit;
    check(ny_type_id(session, "Account", &account_type));
    check(ny_method_id(session, "deposit", &deposit));

    NyHandle account;
    NyValue owner = {.tag = NY_TAG_STRING, .bytes = {(const uint8_t *)"Ann", 3}};
    check(ny_new_box(session, account_type, one_argument(owner), &account));

    const int64_t amounts[] = {250, -1, 100};
    for (size_t i = 0; i < 3; i++) {
        NyBytes reply, args = one_argument((NyValue){.tag = NY_TAG_INTEGER, .integer = amounts[i]});
        NyStatus status = ny_call_method(session, account, account_type, deposit, args, &reply);
        if (status == NY_STATUS_RAISED) {
            const char *report = ny_session_error(session);
            printf("refused: %.*s\n", (int)strcspn(report, "\n"), report);
            continue;
        }
        NyValue balance;
        check(status);
        check(ny_tlv_decode(session, reply, &balance));
        printf("balance: %" PRId64 "\n", balance.integer);
    }

    check(ny_gc_release(session, account));
    NyBytes output = ny_session_take_output(session, false);
    fwrite(output.data, 1, output.size, stdout);

    if (ny_call_function(session, "spin", (NyBytes){0}, NULL) == NY_STATUS_HALTED) {
        printf("halted: %s\n", ny_session_error(session));
    }

    ny_session_free(session);
    ny_runtime_free(runtime);
    return 0;
}
