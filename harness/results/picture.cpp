#include "results/picture.h"

#include <nlohmann/json.hpp>

#include "results/record.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;

ordered_json to_json(const ErrorPicture::Errors& errors) {
  ordered_json map = ordered_json::array();
  for (const std::vector<double>& line : errors.map) {
    ordered_json& cells = map.emplace_back(ordered_json::array());
    for (const double z : line) cells.push_back(json_real(for_record({.max = z}).max));
  }
  return {{"map", map}, {"histogram", errors.histogram}};
}

ErrorPicture::Errors read_errors(const JsonNode& node) {
  ErrorPicture::Errors errors;
  for (const JsonNode& line : node.at("map").items()) {
    errors.map.emplace_back();
    for (const JsonNode& cell : line.items()) errors.map.back().push_back(cell.real());
  }
  for (const JsonNode& count : node.at("histogram").items())
    errors.histogram.push_back(count.integer());
  return errors;
}

}  // namespace

ordered_json to_json(const ErrorPicture& picture) {
  ordered_json json = {{"output", picture.output},
                       {"shape", picture.shape},
                       {"bucket_ends", ErrorPicture::bucket_ends}};
  json.update(to_json(picture.in_noise));
  if (picture.in_tolerance) json["in_tolerance"] = to_json(*picture.in_tolerance);
  return json;
}

ErrorPicture read_picture(const JsonNode& node) {
  ErrorPicture picture = {node.at("output").text(), {}, read_errors(node), {}};
  if (const auto shape = node.find("shape")) {
    for (const JsonNode& size : shape->items()) picture.shape.push_back(size.integer());
  }
  if (const auto errors = node.find("in_tolerance")) picture.in_tolerance = read_errors(*errors);
  return picture;
}

}  // namespace ulpgate
