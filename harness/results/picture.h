// A failure's error picture in a results file.
#pragma once

#include "judge/assessment.h"

namespace ulpgate {

nlohmann::ordered_json to_json(const ErrorPicture& picture);
ErrorPicture read_picture(const JsonNode& node);

}  // namespace ulpgate
