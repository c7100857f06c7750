#include "ctl/db/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <thread>

#include "ctl/db/conninfo.h"
#include "ctl/db/sqlstate.h"
#include "ctl/util/background.h"
#include "ctl/util/file.h"

namespace idgen::ctl {
namespace {

// Runs a libpq call that may block for ever, in a thread that nobody has to wait for. Before
// PostgreSQL 17, libpq can cancel a statement only with a blocking call. Its non-blocking way to
// connect neither times out nor moves on to the next host.
template <typename Call>
std::future<void> detach(Call call) {
    std::packaged_task<void()> task(std::move(call));
    std::future<void> done = task.get_future();
    std::thread(std::move(task)).detach();
    return done;
}

void await(const std::future<void>& done, Silence& silence) {
    while (done.wait_for(wait_slice) != std::future_status::ready) {
        silence.check();
        check_interrupt();
    }
}

std::string field(const PGresult* result, int code) {
    const char* text = PQresultErrorField(result, code);
    return text != nullptr ? text : "";
}

Error server_error(const std::string& label, const PGconn* connection, const PGresult* result) {
    const std::string state = field(result, PG_DIAG_SQLSTATE);
    const std::string primary = field(result, PG_DIAG_MESSAGE_PRIMARY);
    const std::string detail = field(result, PG_DIAG_MESSAGE_DETAIL);
    Error error(
        Exit::failed,
        compose("%s: %s%s", label, primary.empty() ? trim(PQerrorMessage(connection)) : primary,
                detail.empty() ? "" : "\n" + detail),
        field(result, PG_DIAG_MESSAGE_HINT));
    if (state == sqlstate::lock_not_available || state == sqlstate::deadlock_detected) {
        error = Busy(compose("%s: gave up waiting for a lock", label),
                     "Look for a long transaction in pg_stat_activity, or raise --lock-timeout.");
    }
    error.sqlstate = state;
    return error;
}

bool is_success(const PGresult* result) {
    const ExecStatusType status = PQresultStatus(result);
    return status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK || status == PGRES_EMPTY_QUERY;
}

}  // namespace

// Shared with the thread that connects, which may outlive the Connection.
struct Connection::Handle {
    std::unique_ptr<PGconn, decltype(&PQfinish)> libpq{nullptr, PQfinish};
    bool answered = false;
    std::future<void> cancelled;
};

Connection::Connection(std::string label, const std::string& conninfo, Silence silence)
    : label_(std::move(label)), handle_(std::make_shared<Handle>()) {
    const auto connect = [handle = handle_, conninfo] {
        const Stopwatch attempt;
        handle->libpq.reset(PQconnectdb(conninfo.c_str()));
        // A failed attempt does not say whether a server answered, but a ping does. An attempt that
        // timed out, which takes at least a second, clearly got no answer.
        handle->answered =
            PQstatus(handle->libpq.get()) == CONNECTION_OK ||
            (attempt.elapsed() < 1 && PQping(conninfo.c_str()) != PQPING_NO_RESPONSE);
    };
    await(detach(connect), silence);
    PQsetnonblocking(handle_->libpq.get(), 1);
    PQsetNoticeReceiver(
        handle_->libpq.get(),
        [](void*, const PGresult* notice) {
            warn(trim(field(notice, PG_DIAG_MESSAGE_PRIMARY) + "\n" +
                      field(notice, PG_DIAG_MESSAGE_DETAIL)),
                 field(notice, PG_DIAG_MESSAGE_HINT));
        },
        nullptr);
}

// The program may be about to exit, so give a pending cancel request a moment to be sent.
Connection::~Connection() {
    if (handle_->cancelled.valid()) {
        handle_->cancelled.wait_for(4 * wait_slice);
    }
}

Rows Connection::execute(const std::string& sql, const std::vector<const char*>& values,
                         Silence silence, const CopyEnd& copy) {
    PGconn* libpq = handle_->libpq.get();
    if (abandoned_) {
        check_interrupt();
        throw Failure(compose("%s: an earlier statement got no answer", label_));
    }
    std::shared_ptr<PGresult> result;
    try {
        check_interrupt();
        const int sent =
            values.empty() ? PQsendQuery(libpq, sql.c_str())
                           : PQsendQueryParams(libpq, sql.c_str(), static_cast<int>(values.size()),
                                               nullptr, values.data(), nullptr, nullptr, 0);
        if (sent != 0) {
            result = receive(silence, copy);
        }
    } catch (...) {
        abandon();
        throw;
    }
    if (!is_success(result.get())) {
        // libpq does not always mark the connection as bad at the first sign of its loss.
        lost_ = lost_ || field(result.get(), PG_DIAG_SQLSTATE).empty() ||
                field(result.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
        throw server_error(label_, libpq, result.get());
    }

    Rows rows;
    for (int i = 0; i < PQntuples(result.get()); i++) {
        rows.emplace_back(result, i);
    }
    return rows;
}

// Reads all the results of a query. Returns the first that is a failure, or else the last.
std::shared_ptr<PGresult> Connection::receive(Silence& silence, const CopyEnd& copy) {
    PGconn* libpq = handle_->libpq.get();
    std::shared_ptr<PGresult> kept;
    for (;;) {
        while (PQisBusy(libpq) != 0 && PQstatus(libpq) == CONNECTION_OK && !lost_) {
            const bool has_unsent = PQflush(libpq) == 1;
            if (PQisBusy(libpq) != 0) {  // sending can receive, too
                exchange(silence, has_unsent);
            }
        }
        if (lost_) {
            return is_success(kept.get()) ? nullptr : kept;
        }
        std::shared_ptr<PGresult> next(PQgetResult(libpq), PQclear);
        if (!next) {
            return kept;
        }
        const ExecStatusType status = PQresultStatus(next.get());
        if (status == PGRES_COPY_OUT) {
            read_rows(silence, copy);
        } else if (status == PGRES_COPY_IN) {
            write_rows(silence, copy);
        } else if (!kept || is_success(kept.get())) {
            kept = std::move(next);
        }
    }
}

void Connection::read_rows(Silence& silence, const CopyEnd& copy) {
    while (!lost_) {
        char* bytes = nullptr;
        const int length = PQgetCopyData(handle_->libpq.get(), &bytes, 1);
        const std::unique_ptr<char, decltype(&PQfreemem)> row(bytes, PQfreemem);
        if (length < 0) {
            lost_ = length != -1;
            return;
        }
        if (length == 0) {
            exchange(silence, false);
        } else if (copy.take) {
            copy.take({row.get(), static_cast<size_t>(length)});
            silence.reset();
        }
    }
}

// libpq would buffer any amount, so this waits for the server now and then.
void Connection::write_rows(Silence& silence, const CopyEnd& copy) {
    constexpr size_t most_unsent = 65536;
    PGconn* libpq = handle_->libpq.get();
    size_t unsent = 0;
    if (copy.give) {
        copy.give([&](std::string_view bytes) {
            if (lost_ || PQputCopyData(libpq, bytes.data(), static_cast<int>(bytes.size())) != 1) {
                lost_ = true;
                fail();
            }
            unsent += bytes.size();
            if (unsent > most_unsent) {
                silence.reset();
                while (PQflush(libpq) == 1 && !lost_) {
                    exchange(silence, true);
                }
                unsent = 0;
            }
        });
    }
    silence.reset();
    lost_ = PQputCopyEnd(libpq, copy.give ? nullptr : "idgenctl has no rows to send") != 1 || lost_;
}

// Waits a short while to send or receive some bytes.
void Connection::exchange(Silence& silence, bool has_unsent) {
    PGconn* libpq = handle_->libpq.get();
    if (becomes_ready(PQsocket(libpq), has_unsent ? POLLIN | POLLOUT : POLLIN)) {
        silence.reset();
        lost_ = PQconsumeInput(libpq) == 0;
    } else {
        silence.check();
    }
    check_interrupt();
}

void Connection::abandon() {
    abandoned_ = true;
    if (PQtransactionStatus(handle_->libpq.get()) == PQTRANS_ACTIVE) {
        const std::shared_ptr<PGcancel> request(PQgetCancel(handle_->libpq.get()), PQfreeCancel);
        handle_->cancelled = detach([request] {
            char reason = '\0';
            PQcancel(request.get(), &reason, 1);
        });
    }
}

bool Connection::recover(double seconds) {
    try {
        Silence silence(label_, seconds);
        // A request that was still on its way could cancel a later statement.
        if (handle_->cancelled.valid()) {
            await(handle_->cancelled, silence);
        }
        receive(silence);
        abandoned_ = false;
        const bool idle = PQtransactionStatus(handle_->libpq.get()) == PQTRANS_IDLE;
        execute(idle ? "" : "ROLLBACK", {}, silence);
        return true;
    } catch (const Error&) {
        abandoned_ = true;
        return false;
    }
}

bool Connection::is_open() const {
    return !lost_ && !abandoned_ && PQstatus(get()) == CONNECTION_OK;
}

bool Connection::was_answered() const { return handle_->answered; }

void Connection::fail() const { throw server_error(label_, get(), nullptr); }

std::string Connection::server() const {
    return to_conninfo(
        {{"host", PQhost(get())}, {"hostaddr", PQhostaddr(get())}, {"port", PQport(get())}});
}

const PGconn* Connection::get() const { return handle_->libpq.get(); }

}  // namespace idgen::ctl
