"""The names of the attributes that describe a file. They are part of the format."""

# On the root group, as JSON.
SCHEMA = "recstream.schema"
METADATA = "recstream.metadata"
# On a label's dataset: a JSON object that maps each class's name to its number, as in torchvision.
CLASSES = "class_to_idx"
# On a ragged dataset, whose rows are stored flat: the argument for `reshape`, as in [-1, 4].
ROW_SHAPE = "row_shape"
