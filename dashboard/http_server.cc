#include "dashboard/http_server.h"

#include <httplib.h>
#include <sys/stat.h>

#include "base/errors.h"
#include "base/secrets.h"

namespace rung {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr const char* kPlainText = "text/plain; charset=utf-8";
constexpr std::size_t kDownloadBlock = 1 << 20;
constexpr std::size_t kLongestBody = 256 << 10;

// Any port will do, since an SSH tunnel may change it.
bool names_loopback(std::string_view host) {
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && host[colon] == ':') host = host.substr(0, colon);
  return host == kLoopback || host == "localhost" || host == "[::1]";
}

std::optional<HttpResponse> refusal_of(const httplib::Request& request, std::string_view token) {
  const std::string host = request.get_header_value("Host");
  if (!names_loopback(host)) {
    return {{403, kPlainText, "The dashboard answers only as localhost or 127.0.0.1.\n"}};
  }
  if (!token_accepts(token, request.get_param_value("token"))) {
    return {{403, kPlainText,
             "The token in this address is missing or out of date. Open the whole address that "
             "`rung dashboard` printed when it last started.\n"}};
  }
  if (request.method == "GET" || request.method == "HEAD") return std::nullopt;
  if (request.method != "POST")
    return {{405, kPlainText, "The dashboard takes only GET, HEAD and POST.\n"}};
  if (request.get_header_value("Origin") != "http://" + host)
    return {{403, kPlainText, "Only the dashboard's own page can change a sweep.\n"}};
  return std::nullopt;
}

HttpResponse answer(const httplib::Request& request, const HttpHandler& handler) {
  const bool is_post = request.method == "POST";
  try {
    return handler(
        {request.path, {request.params.begin(), request.params.end()}, is_post, request.body});
  } catch (const InputError& error) {
    return {is_post ? 400 : 404, kPlainText, error.what()};
  } catch (const std::exception& error) {
    return {500, kPlainText, error.what()};
  }
}

void send(HttpResponse response, httplib::Response& out) {
  out.status = response.status;
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
  struct stat file{};
  if (!response.download || ::fstat(response.download.get(), &file) != 0) {
    out.set_content(std::move(response.body), response.type);
    return;
  }
  out.set_content_provider(file.st_size, response.type,
                           [source = std::make_shared<Descriptor>(std::move(response.download))](
                               std::size_t offset, std::size_t length, httplib::DataSink& sink) {
                             std::string block(std::min(length, kDownloadBlock), '\0');
                             const ssize_t count =
                                 ::pread(source->get(), block.data(), block.size(),
                                         static_cast<off_t>(offset));
                             return count > 0 && sink.write(block.data(), count);
                           });
}

}  // namespace

struct HttpServer::Running {
  const std::string token = random_token();
  httplib::Server server;
  std::thread listener;
};

HttpServer::HttpServer(int port, HttpHandler handler) : running_(std::make_unique<Running>()) {
  httplib::Server& server = running_->server;
  // httplib's default, SO_REUSEPORT, would let two dashboards share one port's requests.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // An idle connection would hold a thread, and keep Ctrl-C waiting.
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(1);
  server.set_default_headers({{"Cache-Control", "no-store"},
                              {"Cross-Origin-Resource-Policy", "same-origin"},
                              {"Referrer-Policy", "no-referrer"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"X-Frame-Options", "DENY"}});
  server.set_payload_max_length(kLongestBody);
  const auto respond = [handler = std::move(handler)](const httplib::Request& request,
                                                      httplib::Response& out) {
    send(answer(request, handler), out);
  };
  // httplib reads a body only after this, and so only that of a request that has passed.
  server.set_pre_routing_handler(
      [token = running_->token, respond](const httplib::Request& request, httplib::Response& out) {
        std::optional<HttpResponse> refusal = refusal_of(request, token);
        if (!refusal && request.method == "POST")
          return httplib::Server::HandlerResponse::Unhandled;
        refusal ? send(std::move(*refusal), out) : respond(request, out);
        return httplib::Server::HandlerResponse::Handled;
      });
  server.Post("/api/:action", respond);
  port_ = port == 0                              ? server.bind_to_any_port(kLoopback)
          : server.bind_to_port(kLoopback, port) ? port
                                                 : -1;
  if (port_ < 0) {
    throw Error("cannot listen on port {}: {}. Choose another with --port.", port,
                std::strerror(errno));
  }
  running_->listener = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

std::string HttpServer::address() const {
  return fmt::format("http://{}:{}/?token={}", kLoopback, port_, running_->token);
}

HttpServer::~HttpServer() {
  running_->server.stop();
  running_->listener.join();
}

}  // namespace rung
