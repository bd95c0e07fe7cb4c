# recstream-df8d893d: it is rebuilt until you change it
{
 "__module__": "megatron.energon",
 "__class__": "CrudeWebdataset"
}
