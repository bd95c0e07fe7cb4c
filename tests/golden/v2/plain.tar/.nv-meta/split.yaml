# recstream-b3c8b650: it is rebuilt until you change it
{
 "split_parts": {
  "plain": [
   "plain-00000-of-00001.tar"
  ]
 },
 "exclude": []
}
