"""The Python APIs of LightGBM and XGBoost, implemented on this library's engine.

Write `import gbdt.compat.lightgbm as lgb` or `import gbdt.compat.xgboost as xgb`. Neither module
imports the library that it replaces.
"""
