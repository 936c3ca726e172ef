# Written by shardwright. Remove this line to keep your own changes.
{
 "dataset_info": {
  "features": [
   {
    "name": "pcd.npy",
    "list": {
     "list": "float32"
    }
   },
   {
    "name": "sdf.npy",
    "list": {
     "list": "float32"
    }
   },
   {
    "name": "json",
    "struct": [
     {
      "name": "id",
      "dtype": "string"
     },
     {
      "name": "genus",
      "dtype": "int64"
     },
     {
      "name": "components",
      "dtype": "int64"
     },
     {
      "name": "sample_code",
      "list": "int64"
     }
    ]
   },
   {
    "name": "__key__",
    "dtype": "string"
   },
   {
    "name": "__url__",
    "dtype": "string"
   }
  ]
 }
}
