#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/files.h"

namespace rung {

struct HttpRequest {
  std::string path;
  std::map<std::string, std::string> query;
  bool is_post = false;
  std::string body;
};

struct HttpResponse {
  int status = 200;
  std::string type = "application/json";
  std::string body;
  // If open, a regular file to stream as a download instead of the body.
  Descriptor download;
  std::map<std::string, std::string> headers;
};

// Called on several threads at once. An InputError becomes a 404, or for a POST a 400, and any
// other error a 500.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

// Answers GET, HEAD and POST on 127.0.0.1 while it lives, and only if addressed by a loopback name:
// so a web page cannot reach it through a domain of its own. Every request must have the server's
// token in its query. A cookie would not do, since browsers send it to every port, and so to other
// users' servers. A POST must also name the server itself as its Origin. Keeps httplib in one
// source file.
class HttpServer {
 public:
  // Port 0 takes any that is free. Throws Error if the port cannot be had.
  HttpServer(int port, HttpHandler handler);
  ~HttpServer();

  int port() const { return port_; }
  // With the token.
  std::string address() const;

 private:
  struct Running;
  std::unique_ptr<Running> running_;
  int port_ = 0;
};

}  // namespace rung
