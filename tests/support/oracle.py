"""Reads TFRecord with none of recstream's code: zlib, the crc32c package and protobuf."""

import struct
import zlib
from pathlib import Path

import crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Type = descriptor_pb2.FieldDescriptorProto


def _message_classes():
    file = descriptor_pb2.FileDescriptorProto(name="oracle.proto", package="o", syntax="proto3")

    def declare(name, *fields, repeated=False, inside=None):
        message = (inside.nested_type if inside else file.message_type).add(name=name)
        for number, (field_name, kind) in enumerate(fields, 1):
            field = message.field.add(name=field_name, number=number)
            field.label = Type.LABEL_REPEATED if repeated else Type.LABEL_OPTIONAL
            if isinstance(kind, str):
                field.type, field.type_name = Type.TYPE_MESSAGE, f".o.{kind}"
            else:
                field.type = kind
        return message

    def declare_map(name, field, entry, value):
        message = declare(name, (field, f"{name}.{entry}"), repeated=True)
        pair = declare(entry, ("key", Type.TYPE_STRING), ("value", value), inside=message)
        pair.options.map_entry = True

    declare("BytesList", ("value", Type.TYPE_BYTES), repeated=True)
    declare("FloatList", ("value", Type.TYPE_FLOAT), repeated=True)
    declare("Int64List", ("value", Type.TYPE_INT64), repeated=True)
    feature = declare(
        "Feature",
        ("bytes_list", "BytesList"),
        ("float_list", "FloatList"),
        ("int64_list", "Int64List"),
    )
    feature.oneof_decl.add(name="kind")
    for field in feature.field:
        field.oneof_index = 0
    declare("FeatureList", ("feature", "Feature"), repeated=True)
    declare_map("Features", "feature", "FeatureEntry", "Feature")
    declare_map("FeatureLists", "feature_list", "FeatureListEntry", "FeatureList")
    declare("Example", ("features", "Features"))
    declare("SequenceExample", ("context", "Features"), ("feature_lists", "FeatureLists"))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [
        message_factory.GetMessageClass(pool.FindMessageTypeByName(f"o.{name}"))
        for name in ("Example", "SequenceExample")
    ]


Example, SequenceExample = _message_classes()


def masked_crc(data):
    crc = crc32c.crc32c(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payload):
    length = struct.pack("<Q", len(payload))
    crcs = [struct.pack("<I", masked_crc(part)) for part in (length, payload)]
    return length + crcs[0] + payload + crcs[1]


def payloads(path, compression=None):
    """Returns the payloads of one file, which must be a single stream of valid frames."""
    data = Path(path).read_bytes()
    if compression:
        stream = zlib.decompressobj({"gzip": 31, "zlib": 15}[compression])
        data = stream.decompress(data)
        assert stream.eof and not stream.unused_data
    found, offset = [], 0
    while offset < len(data):
        (length,) = struct.unpack_from("<Q", data, offset)
        found.append(data[offset + 12 : offset + 12 + length])
        assert data[offset : offset + 16 + length] == frame(found[-1])
        offset += 16 + length
    return found


def values(feature):
    kind = feature.WhichOneof("kind")
    assert kind, "a feature must have a type, even when it is empty"
    return list(getattr(feature, kind).value)


def parse(payload):
    """An Example as {key: list of values}."""
    features = Example.FromString(payload).features.feature
    return {key: values(feature) for key, feature in features.items()}


def examples(paths, compression=None):
    """The Examples of one file, or of several in order."""
    paths = [paths] if isinstance(paths, (str, Path)) else paths
    return [parse(payload) for path in paths for payload in payloads(path, compression)]
