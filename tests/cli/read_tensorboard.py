"""Prints what TensorBoard finds in a folder, as JSON. Needs the environment tensorboard.yml."""

import json
import sys

from google.protobuf.json_format import MessageToDict
from tensorboard import context
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups

folder = sys.argv[1]
events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(folder).Reload()
provider = data_provider.MultiplexerDataProvider(events, folder)
request = context.RequestContext()

series = provider.read_scalars(request, experiment_id="", plugin_name="scalars", downsample=1000)
scalars = {
    run: {tag: [(point.step, point.value) for point in points] for tag, points in tags.items()}
    for run, tags in series.items()
}

# As the HParams tab asks for its table.
query = api_pb2.ListSessionGroupsRequest(slice_size=100, allowed_statuses=api_pb2.Status.values())
backend = backend_context.Context(base_plugin.TBContext(data_provider=provider))
table = list_session_groups.Handler(request, backend, "", query).run()
json.dump({"scalars": scalars, "hparams": MessageToDict(table)["sessionGroups"]}, sys.stdout)
