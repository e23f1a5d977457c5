"""What a command does to a result folder: gate, discover, cluster, match, retrain, export."""
