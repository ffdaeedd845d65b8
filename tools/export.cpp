#include "job.hpp"
#include "nnrt/io/tosa.hpp"

namespace nnrt::tools {

int export_model(const Request& request) {
  const Job job(request, false);
  write_tosa(request.tosa, job.model.build({job.options.shapes, job.options.values}));
  return 0;
}

}  // namespace nnrt::tools
